// The screen of one app or group.

import { act, activityOf, applies, showActivity } from "./actions.js"
import { age, badge, blank, button, choice, counted, enable, h, localTime, reconcile, sentence, update } from "./dom.js"
import { fleet, leading, linkTo, membersOf } from "./fleet.js"
import { graph } from "./graph.js"
import { loader } from "./loader.js"
import { poolCard } from "./room.js"
import { timeline } from "./timeline.js"

const mostFailures = 5

/** @type {Record<string, string>} */
const failedBy = { image: "its image could not be pulled", crash: "it crashed", "no capacity": "the cluster had no room", forbidden: "the API server refused it", timeout: "it ran out of time" }

/** Only a web address becomes a link. @param {string} text */
const address = (text) => (/^https?:\/\/[^*]+$/.test(text) ? h("a", { href: text, target: "_blank", rel: "noreferrer" }, text) : h("code", {}, text))

/** @param {Explanation} app */
function facts(app) {
  /** @param {string} name @param {Child[]} values */
  const fact = (name, ...values) => (values.some(Boolean) ? [h("dt", {}, name), ...values.filter(Boolean).map((value) => h("dd", {}, value))] : [])
  const failures = app.timeline.filter((span) => span.phase === "Failed").reverse()
  const causes = [app.failure?.detail, app.phase === "Failed" ? undefined : app.diagnosis?.detail].filter((cause) => cause && !app.next.includes(cause))
  const warnings = [app.caution, app.guess, ...app.problems, ...app.warnings.map((warning) => `${warning.object}, ${age(warning.time)}: ${warning.message}`)]
  return h("section", { className: "card facts" },
    h("div", { className: "heading" }, h("h2", {}, `${app.kind.toLowerCase()}/${app.name}`), badge(app.phase)),
    h("dl", {},
      ...fact("Now", sentence(app.next), ...new Set(causes)),
      ...fact("Kept awake", app.heldUntil && app.reason?.code !== "held-awake" && `Until ${localTime(app.heldUntil)}`),
      ...fact("Fell asleep", app.slept && localTime(app.slept.at) + (app.slept.detail && `, because ${app.slept.detail}`)),
      ...fact("Last woken", app.woke && `${localTime(app.woke.at)}, by ${app.woke.detail}`),
      ...fact("Failed starts", ...failures.slice(0, mostFailures).map((span) => `${localTime(span.from)}: ${failedBy[span.class ?? ""]}`),
        failures.length > mostFailures && `${failures.length - mostFailures} more`, failures.length === 0 && "None this week"),
      ...fact("Addresses", ...app.addresses.map(address), app.addresses.length === 0 && "None"),
      ...fact("Pods", ...app.pods.map((pod) => `${pod.name}, ${pod.state}`), app.pods.length === 0 && "None"),
      ...fact("Warnings", ...warnings.map((warning) => warning && sentence(warning)))))
}

/** @param {URLSearchParams} query @returns {View} */
export function detailView(query) {
  const own = { namespace: query.get("namespace") ?? "", target: query.get("target") ?? "" }, { namespace, target } = own
  const name = target.slice(target.indexOf("/") + 1), isGroup = target.startsWith("group/")
  const span = choice({ "1h": "1 hour", "3h": "3 hours", "8h": "8 hours", "1d": "1 day", "1w": "1 week" }, "3h")
  span.ariaLabel = "How long to keep it awake"
  const order = (/** @type {Action} */ action, /** @type {string} */ label) => ({ action, element: button(label, () => act([own], { action, for: span.value })) })
  const wake = order("wake", "Wake"), hold = order("hold", "Keep awake for"), unhold = order("unhold", "End the hold"), sleep = order("sleep", "Sleep")
  wake.element.className = "primary"
  const buttons = h("div", { className: "buttons" }, wake.element, sleep.element, h("span", { className: "joined" }, hold.element, span), unhold.element)
  const state = h("div", { className: "state" }), progress = h("div"), body = h("div", { className: "cards" }), gone = h("div")

  const load = loader("detail", body, (/** @type {Details} */ { apps, graph: calls }) => {
    const names = apps.map((app) => `${app.kind.toLowerCase()}/${app.name}`)
    const pools = fleet.pools.filter((pool) => pool.namespace === namespace && [...pool.holders.map((holder) => holder.name), ...pool.queue, ...pool.others].some((one) => names.includes(one)))
    const phases = calls.layers.flat().map((one) => fleet.apps.get(`${namespace}/${one}`)?.phase)
    reconcile(body, [
      { key: "week", version: String(Date.now()), build: () => timeline(apps) },
      ...(calls.edges.length > 0 ? [{ key: "graph", version: JSON.stringify([calls, phases]), build: () => graph(calls, namespace, names) }] : []),
      ...pools.map((pool) => ({ key: `pool ${pool.name}`, version: JSON.stringify(pool), build: () => poolCard(pool) })),
      ...apps.map((app) => ({
        key: `${app.kind}/${app.name}`, build: () => facts(app),
        version: JSON.stringify({ ...app, timeline: app.timeline.length, ages: app.warnings.map((warning) => age(warning.time)) }),
      })),
    ])
  })

  function refresh() {
    const apps = membersOf(own), activity = activityOf(own, apps), group = apps[0]?.group
    const phase = apps.length > 0 ? leading(apps).phase : undefined
    state.hidden = progress.hidden = body.hidden = !phase
    gone.hidden = Boolean(phase)
    for (const { action, element } of [wake, hold, unhold, sleep]) enable(element, applies(action, apps))
    update(gone, "", () => blank("It is gone", h("p", {}, "It has been deleted, or is no longer enrolled."), h("a", { href: "#/" }, "Back to the fleet")))
    update(state, `${phase} ${group} ${apps.length}`, () => h("p", {}, phase && badge(phase), `${isGroup ? `A group of ${counted(apps.length, "app")}` : "An app"} in ${namespace}`,
      group !== undefined && !isGroup && h("a", { href: linkTo(namespace, `group/${group}`) }, `It sleeps and wakes with ${group}`)))
    reconcile(progress, activity ? [{ key: "activity", version: activity.state + activity.text, build: () => showActivity(activity) }] : [])
    const neighbours = [...fleet.apps.values()].filter((app) => app.namespace === namespace).map((app) => app.phase)
    if (phase) load(own, JSON.stringify([apps, neighbours.length < 50 && neighbours, fleet.pools.filter((pool) => pool.namespace === namespace)]))
  }

  return { title: name, refresh, element: h("div", {}, h("div", { className: "top" }, h("h1", {}, name), buttons), state, progress, body, gone) }
}
