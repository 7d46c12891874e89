// The screen with every environment. Only the person moves a row: news changes what rows say, and adds new ones at the end.

import { act, applies } from "./actions.js"
import { explain } from "./api.js"
import { blank, button, counted, enable, field, fill, h, reconcile, remember, sentence, showNotes, update } from "./dom.js"
import { matches, readFilter } from "./filter.js"
import { announce, fleet, leading, phases } from "./fleet.js"
import { row } from "./row.js"

const pageSize = 50

/** Asks before an action on many. @param {Environment[]} environments @param {Action} action @param {string} question @param {string} verb */
function confirmAll(environments, action, question, verb) {
  const names = environments.slice(0, 10).map(({ namespace, name }) => `${namespace} / ${name}`).join(", ")
  const dialog = h("dialog", { className: "card", onclose: () => dialog.remove() })
  const go = () => {
    dialog.close()
    act(environments, { action })
  }
  fill(dialog, h("h2", {}, question), h("p", {}, names, environments.length > 10 && `, and ${environments.length - 10} more`),
    h("div", { className: "buttons" }, button("Cancel", () => dialog.close()), button(`${verb} ${environments.length}`, go, { className: "primary" })))
  document.body.append(dialog)
  dialog.showModal()
}

/** @param {URLSearchParams} query @returns {View} */
export function listView(query) {
  const input = (/** @type {string} */ name, /** @type {string} */ placeholder) =>
    h("input", { type: "search", name, placeholder, value: query.get(name) ?? "", autocomplete: "off", spellcheck: false, oninput: () => narrow() })
  const search = input("search", "An environment or an app"), namespace = input("namespace", "All"), label = input("label", "team=web")
  const namespaces = h("datalist", { id: "namespaces" })
  namespace.setAttribute("list", namespaces.id)
  if (fleet.namespace) {
    // The field then leads to another namespace, in place of a search among those that are there.
    const go = () => (location.hash = `/?${new URLSearchParams({ namespace: namespace.value.trim().replace(/^.*\//, "") })}`)
    Object.assign(namespace, { value: fleet.namespace, placeholder: "Another one", oninput: null, onchange: go })
  }
  let phase = query.get("phase") ?? "", shown = Math.max(Number(query.get("shown")) || 0, pageSize), readings = 0
  /** It is undefined until the first has been read, and a text if it cannot be. @type {Filter | string | undefined} */
  let filter
  /** Those that have matched since the list was last arranged, in their places. @type {Map<string, {environment: Environment, row?: Row}>} */
  let listed = new Map()
  /** Those that match now. @type {Environment[]} */
  let matching = []

  const choose = (/** @type {string} */ name) => {
    phase = name
    narrow()
  }
  const chips = [...new Set(["", "Awake", "Asleep", ...phases])].map((name) => {
    const count = h("b"), element = button(name || "All", () => choose(name), { className: `chip ${name}` })
    element.append(count)
    return { name, count, element }
  })
  /** One that a person has stopped wakes only from its own row. @param {Action} action */
  const concerned = (action) => matching.filter(({ apps }) => applies(action, apps.filter((app) => app.phase !== "Stopped")))
  const wakeAll = button("Wake these", () => confirmAll(concerned("wake"), "wake", `Wake ${counted(concerned("wake").length, "environment")}?`, "Wake"))
  const sleepAll = button("Sleep these", () => confirmAll(concerned("sleep"), "sleep", `Put ${counted(concerned("sleep").length, "environment")} to sleep?`, "Sleep"))
  const tidy = button("Tidy", () => narrow(shown), { title: "Sort the rows, and take out those that no longer match" })
  const summary = h("p"), noteCount = h("summary"), noteList = h("div"), notes = h("details", { className: "notes" }, noteCount, noteList)
  const rows = h("ul", { className: "card rows" }), end = h("div", { className: "end" })
  const controls = h("div", {},
    h("div", { className: "filters", role: "search" }, field("Search", search), field("Namespace", namespace), field("Labels", label), namespaces),
    h("div", { className: "chips", role: "group", ariaLabel: "Phase" }, ...chips.map((chip) => chip.element)),
    h("div", { className: "bulk" }, tidy, wakeAll, sleepAll))

  function save() {
    remember("/", { search: search.value, namespace: namespace.value, label: label.value, phase, shown: shown > pageSize ? String(shown) : "" })
  }

  function narrow(count = pageSize) {
    const reading = ++readings, read = readFilter(`${search.value} ${namespace.value.includes("/") ? namespace.value : ""}`, label.value)
    const arrange = (/** @type {Filter | string} */ found) => {
      if (reading !== readings) return
      ;[filter, listed] = [found, new Map()]
      fill(rows)
      refresh()
    }
    shown = count
    save()
    if (read instanceof Promise) read.then(arrange, (error) => arrange(explain(error))).then(announce)
    else arrange(read)
  }

  function clear() {
    search.value = label.value = phase = ""
    namespace.value = fleet.namespace
    narrow()
    search.focus()
  }

  /** Returns those that match all but the phase. @param {string[]} all are the namespaces */
  function find(all) {
    const wanted = filter, within = fleet.namespace || (namespace.value.includes("/") ? "" : namespace.value.trim().toLowerCase()), exact = all.includes(within)
    return typeof wanted !== "object" ? [] : fleet.environments.filter((environment) =>
      (exact ? environment.namespace === within : environment.namespace.includes(within)) && environment.apps.some((app) => matches(wanted, app)))
  }

  function refresh() {
    const all = [...new Set(fleet.environments.map((environment) => environment.namespace))], found = find(all)
    const byPhase = Map.groupBy(found, ({ apps }) => String(leading(apps).phase)).set("", found)
    matching = byPhase.get(phase) ?? []
    for (const environment of matching) if (!listed.has(environment.key)) listed.set(environment.key, { environment })

    summary.textContent = `${counted(fleet.apps.size, "app")} in ${fleet.namespace ? `the namespace ${fleet.namespace}` : counted(all.length, "namespace")}`
    controls.hidden = fleet.apps.size + listed.size === 0 && !fleet.namespace
    notes.classList.toggle("none", fleet.notes.length === 0)
    noteCount.textContent = counted(fleet.notes.length, "note")
    showNotes(noteList, fleet.notes)
    reconcile(namespaces, all.map((value) => ({ key: value, version: "", build: () => h("option", { value }) })))
    for (const { name, count, element } of chips) {
      count.textContent = (byPhase.get(name)?.length ?? 0).toLocaleString()
      element.ariaPressed = String(name === phase)
    }
    enable(wakeAll, concerned("wake").length > 0)
    enable(sleepAll, concerned("sleep").length > 0)
    enable(tidy, [...listed.keys()].some((key, i) => key !== matching[i]?.key))
    showRows()
    update(end, `${fleet.apps.size === 0} ${listed.size} ${shown} ${typeof filter === "object" || filter}`, ending)
  }

  function showRows() {
    const present = new Map(fleet.environments.map((environment) => [environment.key, environment])), still = new Set(matching)
    rows.hidden = listed.size === 0
    const wanted = [...listed].slice(0, shown).map(([key, entry]) => {
      const { element, show } = (entry.row ??= row(entry.environment)), now = present.get(key)
      show(now?.apps ?? [], now !== undefined && still.has(now))
      return { key, version: "", build: () => element }
    })
    reconcile(rows, wanted)
  }

  function ending() {
    if (filter === undefined) return h("p", { className: "loading" }, "Loading…")
    if (typeof filter === "string") return blank("The filter cannot be read", h("p", {}, sentence(filter)), button("Clear the filters", clear))
    if (fleet.apps.size + listed.size === 0) return blank("No app is enrolled yet", h("p", {}, "Enrol a namespace, and it shows here at once."), h("code", {}, "torpor enable namespace/NAME"))
    if (listed.size === 0) return blank("Nothing matches", h("p", {}, "No app has all that you have asked for."), button("Clear the filters", clear))
    const more = () => {
      const firstNew = shown
      shown += 4 * pageSize
      save()
      refresh()
      rows.children[firstNew]?.querySelector("a")?.focus()
    }
    const count = counted(listed.size, "environment")
    return h("p", {}, listed.size > shown ? `${shown} of ${count}` : count, listed.size > shown && button("Show more", more))
  }

  narrow(shown)
  return { title: "Fleet", refresh, element: h("div", {}, h("div", { className: "heading fixed" }, h("h1", {}, "Fleet"), notes, summary), controls, rows, end) }
}
