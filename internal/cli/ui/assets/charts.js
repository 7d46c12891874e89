// Draws savings over time, and by group.

import { h, percent } from "./dom.js"

const day = 24 * 3600 * 1000
const colours = 6
const mostDays = 93
const mostBars = 50

/** @typedef {{of: (saving: Saving) => number, format: (value: number) => string}} Measure */

/** @param {GroupSaving} item */
const nameOf = (item) => item.group + (item.dryRun ? " (estimate)" : "")

/** Days and months stay in their order. @param {DailySavings} savings @param {Measure} measure */
const ranked = (savings, measure) => (savings.byTime ? savings.items : savings.items.toSorted((a, b) => measure.of(b) - measure.of(a)))

/** Returns the name of what has one colour. @param {DailySavings} savings @param {GroupSaving} item */
const seriesOf = (savings, item) => (!savings.byTime ? nameOf(item) : item.dryRun ? "Estimate" : "Saved")

/** @param {DailySavings} savings @param {Measure} measure */
const ranksOf = (savings, measure) =>
  new Map([...new Set(ranked(savings, measure).map((item) => seriesOf(savings, item)))].map((name, rank) => [name, Math.min(rank, colours)]))

/** The first groups have a colour each, and the others share one. @param {number} rank */
const series = (rank) => `series${Math.min(rank, colours)}`

/** Returns the round number at which an axis ends. @param {number} most */
function ceiling(most) {
  const unit = 10 ** Math.floor(Math.log10(most || 1))
  return ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= most) ?? 10) * unit
}

/** @param {DailySavings} savings @param {Measure} measure */
export function overTime(savings, measure) {
  const ranks = ranksOf(savings, measure)
  const names = [...ranks.keys()].slice(0, colours).concat(ranks.size > colours ? ["Others"] : [])
  const first = Date.parse(savings.since), last = Date.parse(savings.until), monthly = last - first > mostDays * day
  const bucket = (/** @type {string} */ date) => (monthly ? date.slice(0, 7) : date)
  /** @type {Map<string, number[]>} */
  const stacks = new Map()
  for (let at = first; at <= last; at += day) stacks.set(bucket(new Date(at).toISOString().slice(0, 10)), names.map(() => 0))
  for (const cell of savings.days) {
    const stack = stacks.get(bucket(cell.date ?? "")) ?? [], rank = ranks.get(seriesOf(savings, cell)) ?? 0
    stack[rank] = (stack[rank] ?? 0) + measure.of(cell)
  }
  const total = (/** @type {number[]} */ stack) => stack.reduce((sum, value) => sum + value, 0)
  const top = ceiling(Math.max(...[...stacks.values()].map(total)))
  const columns = [...stacks].map(([date, stack], place) => {
    const label = new Date(date).toLocaleDateString([], { timeZone: "UTC", month: "short", ...(monthly ? { year: "numeric" } : { day: "numeric" }) })
    const text = `${label}: ${measure.format(total(stack))}`
    const parts = stack.map((value, rank) => {
      const part = h("i", { className: series(rank), title: `${text}, of which ${names[rank]} ${measure.format(value)}` })
      part.style.height = `${(100 * value) / top}%`
      return part
    })
    const every = Math.ceil(stacks.size / 4)
    return h("div", { className: "column", role: "img", ariaLabel: text }, ...parts, place % every === Math.floor((every - 1) / 2) && h("span", {}, label))
  })
  return h("section", { className: "card" },
    h("div", { className: "heading" }, h("h2", {}, monthly ? "Each month" : "Each day"),
      h("div", { className: "legend" }, ...names.map((name, rank) => h("span", { className: `key ${series(rank)}` }, name)))),
    h("div", { className: "chart" },
      h("div", { className: "axis", ariaHidden: "true" }, ...[top, top / 2, 0].map((value) => h("span", {}, measure.format(value)))),
      h("div", { className: "columns" }, ...columns)))
}

/** @param {DailySavings} savings @param {Measure} measure */
export function byGroup(savings, measure) {
  const items = ranked(savings, measure), most = Math.max(...items.map(measure.of)) || 1, ranks = ranksOf(savings, measure)
  const rows = (savings.byTime ? items.slice(-mostBars) : items.slice(0, mostBars)).map((item) => {
    const bar = h("i", { className: series(ranks.get(seriesOf(savings, item)) ?? 0) })
    bar.style.width = `${(100 * measure.of(item)) / most}%`
    return h("tr", {}, h("th", { scope: "row" }, nameOf(item)), h("td", { className: "bar" }, bar),
      h("td", {}, measure.format(measure.of(item))), h("td", {}, percent(item.asleepShare)), h("td", { className: "minor" }, item.wakes.toLocaleString()))
  })
  return h("section", { className: "card" }, h("h2", {}, `By ${savings.by}`),
    h("table", {},
      h("thead", {}, h("tr", {}, h("th", {}, savings.by), h("td"), h("th", {}, "Saved"), h("th", {}, "Asleep"), h("th", { className: "minor" }, "Wakes"))),
      h("tbody", {}, ...rows)),
    items.length > mostBars && h("p", { className: "end" }, `The CSV has the other ${items.length - mostBars}.`))
}
