// Draws who calls whom, with callers above what they call.

import { h } from "./dom.js"
import { fleet, linkToApp } from "./fleet.js"

/** In pixels. */
const box = { width: 168, height: 48 }, gap = { x: 24, y: 44 }

/** @param {string} tag @param {Record<string, string | number>} attributes */
function drawn(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag)
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value))
  return element
}

/** @param {Graph} calls @param {string} namespace @param {string[]} own are the apps that the screen is about */
export function graph({ layers, edges, cut }, namespace, own) {
  const widthOf = (/** @type {string[]} */ layer) => layer.length * (box.width + gap.x) - gap.x
  const width = Math.max(...layers.map(widthOf)) + 4 * gap.x, height = layers.length * (box.height + gap.y) - gap.y
  const places = new Map(layers.flatMap((layer, depth) => layer.map((name, i) =>
    [name, { x: (width - widthOf(layer)) / 2 + i * (box.width + gap.x), y: depth * (box.height + gap.y) }])))
  const lines = drawn("svg", { width, height, "aria-hidden": "true" })
  const marker = drawn("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" })
  marker.append(drawn("path", { d: "M0 0L8 4L0 8z" }))
  lines.append(marker)
  for (const edge of edges) {
    const from = places.get(edge.from), to = places.get(edge.to), middle = box.height / 2
    if (!from || !to) continue
    // One that skips a layer goes round by the right, and one that leads back by the left.
    const side = to.y > from.y ? box.width : 0, bend = side ? Math.max(from.x, to.x) + side + 2 * gap.x : Math.min(from.x, to.x) - 2 * gap.x
    const d = to.y - from.y === box.height + gap.y
      ? `M${from.x + box.width / 2} ${from.y + box.height}L${to.x + box.width / 2 + (from.x - to.x) / 8} ${to.y}`
      : `M${from.x + side} ${from.y + middle}C${bend} ${from.y + middle} ${bend} ${to.y + middle} ${to.x + side} ${to.y + middle}`
    lines.append(drawn("path", { d, class: "edge", "marker-end": "url(#arrow)" }))
  }
  const nodes = [...places].map(([name, { x, y }]) => {
    const phase = fleet.apps.get(`${namespace}/${name}`)?.phase, href = linkToApp(namespace, name)
    const callees = edges.filter((edge) => edge.from === name).map((edge) => edge.to)
    const node = h("a", { className: `node ${phase ?? "Stopped"} ${own.includes(name) ? "own" : ""}`, title: name, ...(href && { href }) },
      h("b", {}, phase ? name.slice(name.indexOf("/") + 1) : name), phase && h("span", {}, phase),
      callees.length > 0 && h("span", { className: "unseen" }, `calls ${callees.join(", ")}`))
    Object.assign(node.style, { left: `${x}px`, top: `${y}px`, width: `${box.width}px`, height: `${box.height}px` })
    return node
  })
  return h("section", { className: "card" }, h("div", { className: "heading" }, h("h2", {}, "Who calls whom"), cut && h("p", {}, "Some more apps are left out")),
    h("div", { className: "scrolling" }, h("div", { className: "graph" }, lines, ...nodes)))
}
