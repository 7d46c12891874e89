// The screen of one app or group.

import { act, activityOf, showActivity } from "./actions.js"
import { call, explain } from "./api.js"
import { badge, blank, choice, counted, fill, h, localTime, reconcile, sentence } from "./dom.js"
import { fleet, leading, linkTo } from "./fleet.js"
import { timeline } from "./timeline.js"

const staleAfter = 10_000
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
  const warnings = [app.caution, app.guess, ...app.problems, ...app.warnings.map((warning) => `${warning.object}: ${warning.message}`)]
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
  const namespace = query.get("namespace") ?? "", target = query.get("target") ?? "", name = target.slice(target.indexOf("/") + 1)
  const span = choice({ "1h": "1 hour", "3h": "3 hours", "8h": "8 hours", "1d": "1 day", "1w": "1 week" }, "3h")
  span.ariaLabel = "How long to keep it awake"
  const button = (/** @type {Action} */ action, /** @type {string} */ label) => h("button", { onclick: () => act(namespace, target, action, span.value) }, label)
  const wake = button("wake", "Wake"), unhold = button("unhold", "End the hold")
  wake.className = "primary"
  const buttons = h("div", { className: "buttons" }, wake, h("span", { className: "joined" }, button("hold", "Keep awake for"), span), unhold, button("sleep", "Sleep"))
  const state = h("div", { className: "state" }), progress = h("div"), body = h("div", { className: "cards" }, h("p", { className: "end" }, "Loading…"))
  let loading = false, loadedAt = 0, loadedFor = ""

  const members = () => [...fleet.apps.values()].filter((app) => app.namespace === namespace && (app.target === target || `group/${app.group}` === target))

  async function load() {
    const version = JSON.stringify(members())
    if (loading || (version === loadedFor && Date.now() - loadedAt < staleAfter)) return
    loading = true
    try {
      /** @type {Details} */
      const { apps } = await (await call("detail", { namespace, target })).json()
      reconcile(body, [
        { key: "week", version: String(Date.now()), build: () => timeline(apps) },
        ...apps.map((app) => ({ key: `${app.kind}/${app.name}`, version: JSON.stringify({ ...app, timeline: app.timeline.length }), build: () => facts(app) })),
      ])
    } catch (error) {
      reconcile(body, [{ key: "failure", version: explain(error), build: () => blank("It cannot be shown", h("p", {}, sentence(explain(error))), h("a", { href: "#/" }, "Back to the fleet")) }])
    }
    ;[loading, loadedAt, loadedFor] = [false, Date.now(), version]
    if (body.isConnected) load()
  }

  function refresh() {
    const apps = members(), activity = activityOf(namespace, target), group = apps[0]?.group
    const phase = apps.length > 0 ? leading(apps).phase : undefined
    buttons.hidden = state.hidden = !phase
    const held = apps.some((app) => app.heldUntil)
    if (!held && document.activeElement === unhold) wake.focus()
    unhold.hidden = !held
    reconcile(state, [{
      key: "state", version: `${phase} ${group} ${apps.length}`,
      build: () => h("p", {}, phase && badge(phase), `${target.startsWith("group/") ? `A group of ${counted(apps.length, "app")}` : "An app"} in ${namespace}`,
        group !== undefined && !target.startsWith("group/") && h("a", { href: linkTo(namespace, `group/${group}`) }, `It sleeps and wakes with ${group}`)),
    }])
    fill(progress, activity && showActivity(activity))
    load()
  }

  return { title: name, refresh, element: h("div", {}, h("div", { className: "heading top" }, h("div", {}, h("h1", {}, name), state), buttons), progress, body) }
}
