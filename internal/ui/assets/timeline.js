// Draws the last week of some apps.

import { badge, h, localTime } from "./dom.js"

const week = 7 * 24 * 3600 * 1000

/** @param {Span} span */
const length = (span) => Date.parse(span.until) - Date.parse(span.from)

/** @param {Explanation[]} apps */
export function timeline(apps) {
  const start = Date.now() - week
  /** @param {HTMLElement} element @param {number} from @param {number} span */
  const place = (element, from, span) => {
    Object.assign(element.style, { left: `min(${(100 * Math.max(from - start, 0)) / week}%, 100% - 4px)`, width: `${(100 * span) / week}%` })
    return element
  }
  const lanes = apps.flatMap((app) => {
    const sum = (/** @type {Span[]} */ spans) => spans.reduce((total, span) => total + length(span), 0)
    const asleep = `${Math.round((100 * sum(app.timeline.filter((span) => span.phase === "Asleep"))) / Math.max(sum(app.timeline), 1))}% asleep`
    const spans = app.timeline.map((span) =>
      place(h("i", { className: span.phase, title: `${span.phase} from ${localTime(span.from)} to ${localTime(span.until)}` }), Date.parse(span.from), length(span)))
    return [h("p", {}, h("b", {}, app.name), asleep), h("div", { className: "lane", role: "img", ariaLabel: `The week of ${app.name}: ${asleep}` }, ...spans)]
  })
  const days = []
  for (const day = new Date(start); day.setHours(24, 0, 0, 0) < start + week; ) {
    const span = Math.min(week / 7, start + week - day.getTime())
    days.push(place(h("span", {}, span > week / 21 && day.toLocaleDateString([], { weekday: "short" })), day.getTime(), span))
  }
  /** @type {Phase[]} */
  const legend = ["Awake", "Asleep", "Failed", "Stopped"]
  return h("section", { className: "card timeline" },
    h("div", { className: "heading" }, h("h2", {}, "The last week"), h("div", { className: "legend" }, ...legend.map(badge))),
    ...lanes, h("div", { className: "days", ariaHidden: "true" }, ...days))
}
