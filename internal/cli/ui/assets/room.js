// The screen of the apps that wait for room, and of the places of shared devices.

import { blank, counted, h, reconcile, sentence } from "./dom.js"
import { fleet, linkTo, linkToApp } from "./fleet.js"

/** @param {Pool} pool */
export function poolCard({ namespace, name, places, holders, queue, others }) {
  const link = (/** @type {string} */ app) => {
    const href = linkToApp(namespace, app)
    return h("a", { ...(href && { href }) }, app)
  }
  const free = Math.max(places - holders.length, 0)
  /** @param {string} title @param {Child[][]} lines */
  const fact = (title, lines) => (lines.length > 0 ? [h("dt", {}, title), ...lines.map((line) => h("dd", {}, ...line))] : [])
  return h("section", { className: "card" },
    h("div", { className: "heading" }, h("h2", {}, `Places ${name ? `of ${name} ` : ""}in ${namespace}`), h("p", {}, `${free} of ${counted(places, "place")} free`)),
    h("dl", {},
      ...fact("Taken by", holders.map((holder) => [link(holder.name), ` ${holder.doing}`])),
      ...fact("Queue", queue.map((app, i) => [`${i + 1}. `, link(app)])),
      ...fact("Without one", others.map((app) => [link(app)]))))
}

/** @param {Member[]} waiting */
const queueCard = (waiting) => h("section", { className: "card" }, h("h2", {}, "Waiting for room"),
  h("table", { className: "wordy" },
    h("thead", {}, h("tr", {}, h("th", {}, "App"), h("th", {}, "In its queue"), h("th", {}, "Waits for"))),
    h("tbody", {}, ...waiting.map(({ namespace, target, name, queue }) => h("tr", {},
      h("th", { scope: "row" }, h("a", { href: linkTo(namespace, target) }, `${namespace} / ${name}`)),
      h("td", {}, queue?.place ? `Number ${queue.place}` : "No sleep would help"), h("td", {}, sentence(queue?.for ?? "")))))))

/** @returns {View} */
export function roomView() {
  const body = h("div", { className: "cards" })
  function refresh() {
    const waiting = [...fleet.apps.values()].filter((app) => app.queue).sort((a, b) => (a.queue?.place ?? Infinity) - (b.queue?.place ?? Infinity) || a.id.localeCompare(b.id))
    const nobody = () => blank("No app waits for room", h("p", {}, "An app shows here while it waits for a node, a quota or a place on a shared device."))
    reconcile(body, [
      { key: "queue", version: JSON.stringify(waiting.map((app) => [app.id, app.queue])), build: () => (waiting.length > 0 ? queueCard(waiting) : nobody()) },
      ...fleet.pools.map((pool) => ({ key: `${pool.namespace} ${pool.name}`, version: JSON.stringify(pool), build: () => poolCard(pool) })),
    ])
  }
  return { title: "Room", refresh, element: h("div", {}, h("div", { className: "heading" }, h("h1", {}, "Room")), body) }
}
