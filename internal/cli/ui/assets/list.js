// The screen with every environment.

import { act, activityOf, showActivity } from "./actions.js"
import { badge, blank, counted, field, h, reconcile, remember, sentence, showNotes } from "./dom.js"
import { fleet, leading, linkTo, phases } from "./fleet.js"

const pageSize = 50
const mostPills = 6

/** Reads a selector such as "team=web, tier!=db, !legacy". @param {string} text @returns {(labels: Record<string, string>) => boolean} */
function selector(text) {
  const terms = text.replace(/\s*(!=|==?|:)\s*/g, "$1").split(/[\s,]+/).filter(Boolean).map((term) => /^(!?)(.*?)(?:(!=|==?|:)(.*))?$/.exec(term) ?? [])
  return (labels) =>
    terms.every(([, not, key = "", operator, value]) => (operator ? (labels[key] === value) !== (operator === "!=") : Object.hasOwn(labels, key) !== Boolean(not)))
}

/** @param {Environment} environment */
function row({ namespace, target, name, apps }) {
  const { phase, next } = leading(apps)
  const activity = activityOf(namespace, target)
  const atZero = ["Paused", "Asleep", "Stopped", "Failed"].includes(phase)
  const verb = atZero ? "Wake" : "Sleep"
  const pill = (/** @type {Member} */ app) => h("a", { className: `pill ${app.phase}`, href: linkTo(namespace, app.target), title: app.phase, ariaLabel: `${app.name}, ${app.phase}` }, app.name)
  return h("li", { className: "row" },
    h("a", { className: "name", href: linkTo(namespace, target) }, h("b", {}, namespace), name !== namespace && h("span", {}, ` / ${name}`)),
    badge(phase),
    h("div", { className: "pills" }, ...(target.startsWith("group/") ? apps.slice(0, mostPills).map(pill) : []), apps.length > mostPills && `+${apps.length - mostPills}`),
    activity ? showActivity(activity) : h("p", { className: "next", title: next }, sentence(next)),
    h("button", { ariaLabel: `${verb} ${name} in ${namespace}`, onclick: () => act(namespace, target, atZero ? "wake" : "sleep") }, verb))
}

/** @param {URLSearchParams} query @returns {View} */
export function listView(query) {
  const input = (/** @type {string} */ name, /** @type {string} */ placeholder) =>
    h("input", { type: "search", name, placeholder, value: query.get(name) ?? "", autocomplete: "off", spellcheck: false, oninput: narrow })
  const search = input("search", "An environment or an app"), namespace = input("namespace", "All"), label = input("label", "team=web")
  const namespaces = h("datalist", { id: "namespaces" })
  namespace.setAttribute("list", namespaces.id)
  const summary = h("p"), notes = h("div"), chips = h("div", { className: "chips", role: "group", ariaLabel: "Phase" })
  const rows = h("ul", { className: "card rows" }), end = h("div", { className: "end" })
  const filters = h("div", { className: "filters", role: "search" }, field("Search", search), field("Namespace", namespace), field("Labels", label), namespaces)
  let phase = query.get("phase") ?? "", shown = pageSize

  function narrow() {
    shown = pageSize
    remember("/", { search: search.value, namespace: namespace.value, label: label.value, phase })
    refresh()
  }

  function clear() {
    search.value = namespace.value = label.value = phase = ""
    narrow()
    search.focus()
  }

  function refresh() {
    const all = [...new Set(fleet.environments.map((environment) => environment.namespace))]
    const words = search.value.toLowerCase().split(/\s+/), hasLabels = selector(label.value), within = namespace.value.trim().toLowerCase()
    const exact = all.includes(within)
    const found = fleet.environments
      .filter((environment) => (exact ? environment.namespace === within : environment.namespace.includes(within)))
      .map((environment) => ({
        environment,
        apps: environment.apps.filter((app) => words.every((word) => `${app.id} ${environment.name.toLowerCase()}`.includes(word)) && hasLabels(app.labels)),
      }))
    const apps = found.flatMap((one) => one.apps)
    const listed = found.filter((one) => one.apps.some((app) => !phase || app.phase === phase)).map((one) => one.environment)

    summary.textContent = `${counted(fleet.apps.size, "app")} in ${fleet.namespace ? `the namespace ${fleet.namespace}` : counted(all.length, "namespace")}`
    filters.hidden = chips.hidden = fleet.apps.size === 0
    rows.hidden = listed.length === 0
    showNotes(notes, fleet.notes)
    reconcile(namespaces, all.map((value) => ({ key: value, version: "", build: () => h("option", { value }) })))
    reconcile(chips, ["", ...phases].flatMap((name) => {
      const count = apps.filter((app) => !name || app.phase === name).length
      const build = () => h("button", { className: `chip ${name}`, ariaPressed: String(name === phase), onclick: () => { phase = name; narrow() } }, name || "All", h("b", {}, count.toLocaleString()))
      return count > 0 || name === phase || ["", "Awake", "Asleep"].includes(name) ? [{ key: name, version: `${count} ${phase}`, build }] : []
    }))
    reconcile(rows, listed.slice(0, shown).map((environment) => ({
      key: `${environment.namespace} ${environment.target}`,
      version: JSON.stringify([environment.apps.map((app) => [app.name, app.phase, app.next]), activityOf(environment.namespace, environment.target)]),
      build: () => row(environment),
    })))
    reconcile(end, [{ key: "end", version: `${fleet.apps.size === 0} ${listed.length} ${shown}`, build: () => ending(listed.length) }])
  }

  /** @param {number} count */
  function ending(count) {
    if (fleet.apps.size === 0) return blank("No app is enrolled yet", h("p", {}, "Enrol a namespace, and it shows here at once."), h("code", {}, "torpor enable namespace/NAME"))
    if (count === 0) return blank("Nothing matches", h("p", {}, "No app has all that you have asked for."), h("button", { onclick: clear }, "Clear the filters"))
    const more = () => {
      const firstNew = shown
      shown += 4 * pageSize
      refresh()
      rows.children[firstNew]?.querySelector("a")?.focus()
    }
    return h("p", {}, count > shown ? `${shown} of ${counted(count, "environment")}` : counted(count, "environment"), count > shown && h("button", { onclick: more }, "Show more"))
  }

  return { title: "Fleet", refresh, element: h("div", {}, h("div", { className: "heading" }, h("h1", {}, "Fleet"), summary), notes, filters, chips, rows, end) }
}
