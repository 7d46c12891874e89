// The screen of savings.

import { call, explain } from "./api.js"
import { byGroup, overTime } from "./charts.js"
import { blank, button, choice, clock, field, fixed, h, percent, reconcile, remember, showNotes } from "./dom.js"
import { fleet } from "./fleet.js"
import { loader } from "./loader.js"

/** @param {DailySavings} savings @returns {(import("./charts.js").Measure & {key: string, label: string})[]} */
function measures(savings) {
  const hours = (/** @type {number} */ value) => `${fixed(value)} h`
  return [
    { key: "money", label: "Money", of: (/** @type {Saving} */ s) => s.money ?? 0, format: (/** @type {number} */ value) => `${fixed(value)} ${savings.currency ?? ""}`.trim() },
    { key: "cpu", label: "CPU", of: (/** @type {Saving} */ s) => s.cpuHours, format: hours },
    { key: "memory", label: "Memory", of: (/** @type {Saving} */ s) => s.memoryGiBHours, format: (/** @type {number} */ value) => `${fixed(value)} GiB h` },
    { key: "gpu", label: "GPU", of: (/** @type {Saving} */ s) => s.gpuHours, format: hours },
  ].filter(({ key }) => (key !== "money" || savings.total.money !== undefined) && (key !== "gpu" || savings.items.some((item) => item.gpuHours > 0)))
}

/** @param {URLSearchParams} query @returns {View} */
export function savingsView(query) {
  const keys = [...new Set([...fleet.apps.values()].flatMap((app) => Object.keys(app.labels)))].sort()
  const since = choice({ "7d": "7 days", "30d": "30 days", "3mo": "3 months", "13mo": "13 months" }, query.get("since") ?? "30d")
  const by = h("input", { name: "by", value: query.get("by") ?? (keys.includes("team") ? "team" : fleet.namespace ? "workload" : "namespace"), autocomplete: "off", spellcheck: false })
  const suggestions = h("datalist", { id: "label-keys" }, ...["namespace", "group", "workload", "day", "month", ...keys].map((value) => h("option", { value })))
  by.setAttribute("list", suggestions.id)
  const period = h("p"), notes = h("div"), body = h("div", { className: "cards" })
  let measured = query.get("measure") ?? "", grouping = by.value
  const asked = () => ({ since: since.value, by: grouping.trim() || "namespace", namespace: fleet.namespace })

  /** @param {DailySavings} savings */
  function show(savings) {
    const all = measures(savings), measure = all.find(({ key }) => key === measured) ?? all[0], { total, estimate } = savings
    if (!measure) return
    if (body.isConnected) remember("/savings", { since: since.value, by: grouping, measure: measured })
    showNotes(notes, [...savings.notes, ...(estimate ? ["an estimate is of apps in a dry run, and can be too high"] : [])])
    const choose = (/** @type {string} */ key) => {
      measured = key
      show(savings)
    }
    const tiles = () => h("div", { className: "tiles" },
      ...all.map((one) => h("button", { className: "tile", ariaPressed: String(one === measure), onclick: () => choose(one.key) },
        one.label, h("b", {}, one.format(one.of(total))), estimate && `and an estimate of ${one.format(one.of(estimate))}`)),
      h("p", { className: "tile" }, "Time asleep", h("b", {}, percent(total.asleepShare))))
    const figures = (/** @type {Saving[]} */ some) => JSON.stringify([measure.key, some.map((saving) => [percent(saving.asleepShare), all.map((one) => one.format(one.of(saving)))])])
    const version = JSON.stringify([savings.since, savings.by, savings.items.map((item) => [item.group, item.wakes]), figures(savings.items)])
    reconcile(body, savings.items.length === 0
      ? [{ key: "none", version: "", build: () => blank("Nothing is saved yet", h("p", {}, "Savings show here from an app's first sleep on.")) }]
      : [
        { key: "tiles", version: figures([total, estimate ?? total]), build: tiles },
        { key: "time", version, build: () => overTime(savings, measure) },
        { key: "groups", version, build: () => byGroup(savings, measure) },
      ])
  }

  const load = loader("savings", body, (/** @type {DailySavings} */ savings) => {
    period.textContent = `From ${savings.since} to ${savings.until} in UTC, as of ${clock(Date.now())}`
    show(savings)
  })
  const refresh = () => void load(asked())

  function download() {
    call("savings", { ...asked(), format: "csv" }).then((response) => response.blob()).then((blob) => {
      const href = URL.createObjectURL(blob)
      h("a", { href, download: "torpor-savings.csv" }).click()
      URL.revokeObjectURL(href)
    }, (error) => showNotes(notes, [`the CSV cannot be made: ${explain(error)}`]))
  }

  since.onchange = by.onchange = () => {
    grouping = by.value
    refresh()
  }
  const controls = h("div", { className: "buttons" }, field("The last", since), field("Group by label", by), suggestions, button("Download CSV", download))
  return { title: "Savings", refresh, element: h("div", {}, h("div", { className: "heading top" }, h("div", {}, h("h1", {}, "Savings"), period), controls), body, notes) }
}
