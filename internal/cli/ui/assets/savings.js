// The screen of savings.

import { call, explain } from "./api.js"
import { byGroup, overTime } from "./charts.js"
import { blank, choice, field, fill, h, reconcile, remember, sentence, showNotes } from "./dom.js"
import { fleet } from "./fleet.js"

/** @param {number} value */
const amount = (value) => value.toLocaleString([], value < 0.01 ? { maximumSignificantDigits: 1 } : { minimumFractionDigits: value % 1 && value < 100 ? 2 : 0, maximumFractionDigits: value < 100 ? 2 : 0 })

/** @param {DailySavings} savings @returns {(import("./charts.js").Measure & {key: string, label: string})[]} */
function measures(savings) {
  const hours = (/** @type {number} */ value) => `${amount(value)} h`
  return [
    { key: "money", label: "Money", of: (/** @type {Saving} */ s) => s.money ?? 0, format: (/** @type {number} */ value) => `${amount(value)} ${savings.currency ?? ""}`.trim() },
    { key: "cpu", label: "CPU", of: (/** @type {Saving} */ s) => s.cpuHours, format: hours },
    { key: "memory", label: "Memory", of: (/** @type {Saving} */ s) => s.memoryGiBHours, format: (/** @type {number} */ value) => `${amount(value)} GiB h` },
    { key: "gpu", label: "GPU", of: (/** @type {Saving} */ s) => s.gpuHours, format: hours },
  ].filter(({ key }) => (key !== "money" || savings.total.money !== undefined) && (key !== "gpu" || savings.total.gpuHours > 0))
}

/** @param {URLSearchParams} query @returns {View} */
export function savingsView(query) {
  const keys = [...new Set([...fleet.apps.values()].flatMap((app) => Object.keys(app.labels)))].sort()
  const since = choice({ "7d": "7 days", "30d": "30 days", "3mo": "3 months", "13mo": "13 months" }, query.get("since") ?? "30d")
  const by = h("input", { name: "by", value: query.get("by") ?? (keys.includes("team") ? "team" : fleet.namespace ? "workload" : "namespace"), autocomplete: "off", spellcheck: false })
  const suggestions = h("datalist", { id: "label-keys" }, ...["namespace", "group", "workload", ...keys].map((value) => h("option", { value })))
  by.setAttribute("list", suggestions.id)
  const period = h("p"), notes = h("div"), tiles = h("div", { className: "tiles" }), body = h("div", { className: "cards" }, h("p", { className: "end" }, "Loading…"))
  const asked = () => ({ since: since.value, by: by.value.trim() || "namespace", namespace: fleet.namespace })
  let measured = query.get("measure") ?? "", loading = new AbortController()

  /** @param {DailySavings} savings */
  function show(savings) {
    const all = measures(savings), measure = all.find(({ key }) => key === measured) ?? all[0]
    if (!measure) return
    if (body.isConnected) remember("/savings", { since: since.value, by: by.value, measure: measured })
    period.textContent = `From ${savings.since} to ${savings.until}, in UTC`
    const estimate = savings.estimate ? [`apps in a dry run would have saved ${measure.format(measure.of(savings.estimate))} more`] : []
    const unpriced = savings.total.money === undefined && savings.items.length > 0 ? ["to see money, set the chart's savings.prices"] : []
    showNotes(notes, [...savings.notes, ...estimate, ...unpriced])
    const any = savings.items.some((item) => !item.dryRun)
    tiles.hidden = !any
    reconcile(tiles, [
      ...all.map((one) => ({
        key: one.key, version: `${one.of(savings.total)} ${measure.key}`,
        build: () => h("div", {}, h("button", { className: "tile", ariaPressed: String(one === measure), onclick: () => { measured = one.key; show(savings) } },
          one.label, h("b", {}, one.format(one.of(savings.total))))),
      })),
      { key: "asleep", version: String(savings.total.asleepShare), build: () => h("p", { className: "tile" }, "Time asleep", h("b", {}, `${Math.round(100 * savings.total.asleepShare)}%`)) },
    ])
    if (any) fill(body, overTime(savings, measure), byGroup(savings, measure))
    else fill(body, blank("Nothing is saved yet", h("p", {}, "Savings show here from an app's first sleep on.")))
  }

  /** @param {unknown} error */
  function fail(error) {
    tiles.hidden = true
    showNotes(notes, [])
    fill(body, blank("The savings cannot be shown", h("p", {}, sentence(explain(error))), h("button", { onclick: load }, "Try again")))
  }

  function load() {
    loading.abort()
    loading = new AbortController()
    const { signal } = loading
    call("savings", asked(), { signal }).then((response) => response.json()).then(show, (error) => signal.aborted || fail(error))
  }

  function download() {
    call("savings", { ...asked(), format: "csv" }).then((response) => response.blob()).then((blob) => {
      const href = URL.createObjectURL(blob)
      h("a", { href, download: "torpor-savings.csv" }).click()
      URL.revokeObjectURL(href)
    }, fail)
  }

  since.onchange = by.onchange = load
  load()
  const controls = h("div", { className: "buttons" }, field("The last", since), field("Group by label", by), suggestions, h("button", { onclick: download }, "Download CSV"))
  return { title: "Savings", refresh() {}, element: h("div", {}, h("div", { className: "heading top" }, h("div", {}, h("h1", {}, "Savings"), period), controls), tiles, body, notes) }
}
