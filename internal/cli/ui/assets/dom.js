// Builds the page. A string always becomes text, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag)
  Object.assign(element, properties)
  fill(element, ...children)
  return element
}

/** @param {HTMLElement} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== false && child !== undefined))
}

/** @param {string} selector */
export function find(selector) {
  const element = document.querySelector(selector)
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`)
  return element
}

/** @type {WeakMap<Element, {key: string, version: string}>} */
const built = new WeakMap()

/**
 * Brings a parent's children up to date. One whose version is the same is left alone, so that it keeps its focus, its
 * selected text and a click that has begun. One that is built anew gets the focus back on the same control.
 * @param {HTMLElement} parent
 * @param {{key: string, version: string, build: () => HTMLElement}[]} wanted
 */
export function reconcile(parent, wanted) {
  const keys = new Set(wanted.map((item) => item.key))
  const old = new Map([...parent.children].map((child) => [built.get(child)?.key ?? "", child]))
  old.forEach((child, key) => keys.has(key) || child.remove())
  wanted.forEach(({ key, version, build }, place) => {
    let child = old.get(key)
    let focus = -1
    if (!child || built.get(child)?.version !== version) {
      focus = child ? controls(child).findIndex((control) => control === document.activeElement) : -1
      child?.remove()
      child = build()
      built.set(child, { key, version })
    }
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null)
    if (focus >= 0) controls(child)[focus]?.focus({ preventScroll: true })
  })
}

/** Gives a parent one child, which is built anew only for another version. @param {HTMLElement} parent @param {string} version @param {() => HTMLElement} build */
export const update = (parent, version, build) => reconcile(parent, [{ key: "only", version, build }])

/** A button does nothing while it is not enabled. @param {string} label @param {() => void} press @param {Partial<HTMLButtonElement>} properties */
export function button(label, press, properties = {}) {
  const element = h("button", { ...properties, onclick: () => void (element.ariaDisabled !== "true" && press()) }, label)
  return element
}

/** Unlike the attribute disabled, this leaves a button its focus. @param {HTMLElement} element @param {boolean} enabled */
export const enable = (element, enabled) => (element.ariaDisabled = String(!enabled))

/** @param {Element} within */
function controls(within) {
  return [...within.querySelectorAll("a, button, input, select")].filter((control) => control instanceof HTMLElement)
}

/** @param {HTMLElement} parent @param {string[]} notes */
export function showNotes(parent, notes) {
  reconcile(parent, [...new Set(notes)].map((note) => ({ key: note, version: "", build: () => h("p", { className: "note" }, sentence(note)) })))
}

/** @param {Phase} phase */
export const badge = (phase) => h("span", { className: `badge ${phase}` }, phase)

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", { className: "field" }, h("span", {}, label), control)

/** @param {Record<string, string>} options are the labels by their values @param {string} chosen */
export const choice = (options, chosen) =>
  h("select", {}, ...Object.entries(options).map(([value, label]) => h("option", { value, selected: value === chosen }, label)))

/** A screen with nothing to show says why. @param {string} title @param {Child[]} more */
export const blank = (title, ...more) =>
  h("section", { className: "card blank" }, h("img", { src: "moon.svg", alt: "", width: 40, height: 40 }), h("h2", {}, title), ...more)

/** Returns a message with a capital, and with the end of a hold or the next wake in local time. @param {string} text */
export const sentence = (text) =>
  (/^(torpor|\S+\/)/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1)).replace(/(?<=until |or at )\d{4}-\d\d-\d\dT[\d:]{8}Z/g, localTime)

/** @param {string} time */
export const localTime = (time) => new Date(time).toLocaleString([], { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" })

/** @param {number} time */
export const clock = (time) => new Date(time).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" })

/** Says how long ago a time was. @param {string} time */
export function age(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000)
  return minutes < 1 ? "just now" : minutes < 120 ? `${counted(minutes, "minute")} ago` : `${counted(Math.floor(minutes / 60), "hour")} ago`
}

/** Rounds as the commands do: the exact value, and a half to the even digit. @param {number} value */
export const fixed = (value, digits = 2) =>
  new Intl.NumberFormat([], { minimumFractionDigits: digits, maximumFractionDigits: digits, roundingMode: "halfEven" }).format(/** @type {`${number}`} */ (value.toFixed(100)))

/** @param {number} share is from 0 to 1 */
export const percent = (share) => `${fixed(100 * share, 0)}%`

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`

/** Keeps a screen's choices in its address, without a step in the history. @param {string} path @param {Record<string, string>} values */
export function remember(path, values) {
  history.replaceState(history.state, "", `#${path}?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`)
}
