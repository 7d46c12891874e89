// One environment in the list. Its size and its buttons stay where they are, whatever becomes of it.

import { act, activityOf, applies, showActivity } from "./actions.js"
import { badge, button, enable, h, sentence, update } from "./dom.js"
import { leading, linkTo } from "./fleet.js"

const mostPills = 6

/** @param {Environment} environment @returns {Row} */
export function row(environment) {
  const { namespace, target, name } = environment, link = linkTo(namespace, target)
  const order = (/** @type {Action} */ action, /** @type {string} */ verb) =>
    button(verb, () => act([environment], { action }), { ariaLabel: `${verb} ${name} in ${namespace}` })
  const wake = order("wake", "Wake"), sleep = order("sleep", "Sleep")
  const state = h("div", { className: "phase" }), pills = h("div", { className: "pills" }), message = h("div", { className: "message" })
  const pill = (/** @type {Member} */ app) =>
    h("a", { className: `pill ${app.phase}`, href: linkTo(namespace, app.target), title: app.phase, ariaLabel: `${app.name}, ${app.phase}` }, app.name)
  const element = h("li", { className: "row" },
    h("a", { className: "name", href: link, title: `${namespace} / ${name}` }, h("b", {}, namespace), name !== namespace && h("span", {}, ` / ${name}`)),
    state, pills, message, wake, sleep)

  /** @type {Row["show"]} */
  function show(apps, matches) {
    const lead = apps.length > 0 ? leading(apps) : undefined, next = lead?.next ?? "it has been deleted, or is no longer enrolled"
    const activity = lead && activityOf(environment, apps), members = target.startsWith("group/") ? apps : []
    element.classList.toggle("left", !matches)
    update(state, lead?.phase ?? "", () => (lead ? badge(lead.phase) : h("span", { className: "badge Stopped" }, "Gone")))
    update(pills, JSON.stringify(members.map((app) => [app.name, app.phase])),
      () => h("p", {}, ...members.slice(0, mostPills).map(pill), members.length > mostPills && `+${members.length - mostPills}`))
    update(message, activity ? activity.state + activity.text : next,
      () => (activity ? showActivity(activity, link) : h("p", { className: "next", title: next }, sentence(next))))
    enable(wake, applies("wake", apps))
    enable(sleep, applies("sleep", apps))
  }
  return { element, show }
}
