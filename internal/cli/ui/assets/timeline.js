// Draws the last week of some apps.

import { badge, h, localTime } from "./dom.js"

const minute = 60 * 1000, hour = 60 * minute, day = 24 * hour
const week = { title: "The last week", span: 7 * day, step: day }
/** A preview that is an hour old would be a sliver of a week. */
const scales = [{ title: "The last hour", span: hour, step: 15 * minute }, { title: "The last day", span: day, step: 6 * hour }]

/** @param {Span} span */
const length = (span) => Date.parse(span.until) - Date.parse(span.from)

/** @param {Explanation[]} apps */
export function timeline(apps) {
  const now = Date.now(), oldest = Math.min(...apps.map((app) => Date.parse(app.timeline[0]?.from ?? "") || now))
  const scale = scales.find(({ span }) => now - oldest <= span) ?? week, start = now - scale.span
  /** @param {HTMLElement} element @param {number} from @param {number} span */
  const place = (element, from, span) => {
    Object.assign(element.style, { left: `min(${(100 * Math.max(from - start, 0)) / scale.span}%, 100% - 4px)`, width: `${(100 * span) / scale.span}%` })
    return element
  }
  const lanes = apps.flatMap((app) => {
    const sum = (/** @type {Span[]} */ spans) => spans.reduce((total, span) => total + length(span), 0)
    const asleep = `${Math.round((100 * sum(app.timeline.filter((span) => span.phase === "Asleep"))) / Math.max(sum(app.timeline), 1))}% asleep`
    const spans = app.timeline.map((span) =>
      place(h("i", { className: span.phase, title: `${span.phase} from ${localTime(span.from)} to ${localTime(span.until)}` }), Date.parse(span.from), length(span)))
    return [h("p", {}, h("b", {}, app.name), asleep), h("div", { className: "lane", role: "img", ariaLabel: `${scale.title} of ${app.name}: ${asleep}` }, ...spans)]
  })
  const ticks = []
  for (const tick = new Date(new Date(start).setHours(0, 0, 0, 0)); tick.getTime() < now - scale.span / 7; tick.setMinutes(tick.getMinutes() + scale.step / minute)) {
    const label = scale === week ? tick.toLocaleDateString([], { weekday: "short" }) : tick.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" })
    if (tick.getTime() >= start) ticks.push(place(h("span", {}, label), tick.getTime(), scale.step))
  }
  /** @type {Phase[]} */
  const legend = ["Awake", "Asleep", "Failed", "Stopped"]
  return h("section", { className: "card timeline" },
    h("div", { className: "heading" }, h("h2", {}, scale.title), h("div", { className: "legend" }, ...legend.map(badge))),
    ...lanes, h("div", { className: "ticks", ariaHidden: "true" }, ...ticks))
}
