// Wakes, holds and puts to sleep, and remembers how each of those stands.

import { call, explain, ServerError } from "./api.js"
import { clock, find, h, sentence } from "./dom.js"
import { announce } from "./fleet.js"

const askEvery = 500
/** How long an outcome is shown, unless the apps overtake it. */
const successShown = 8000, warningShown = 120_000

/** @param {App} app */
const isUp = (app) => ["Awake", "Drowsy"].includes(app.phase)

/** For each action: what it says while it is under way, and whether an app is as the action would leave it. @type {Record<Action, {doing: string, reached: (app: App) => boolean}>} */
const actions = {
  wake: { doing: "Waking", reached: isUp },
  hold: { doing: "Waking", reached: (app) => isUp(app) && app.heldUntil !== undefined },
  unhold: { doing: "Ending the hold", reached: (app) => app.heldUntil === undefined },
  sleep: { doing: "Putting it to sleep", reached: (app) => app.size === 0 && app.phase !== "Waking" },
}

/** Reports whether an action would do anything to some apps. @param {Action} action @param {App[]} apps */
export const applies = (action, apps) => apps.some((app) => action === "hold" || (action === "wake" ? app.phase !== "Awake" : !actions[action].reached(app)))

/** @typedef {{action: Action, state: Step["state"], text: string, until?: number, reached?: boolean, insist?: {label: string, run: () => void}}} Activity */
/** @type {Map<string, Activity>} */
const activities = new Map()

/** @param {Target} target */
const keyOf = ({ namespace, target }) => `${namespace} ${target}`

/** Returns what to say of the last action. A success goes once it no longer holds, and a failure once it is made good. @param {Target} target @param {App[]} apps */
export function activityOf(target, apps) {
  const activity = activities.get(keyOf(target))
  if (!activity?.until) return activity
  const taking = apps.filter((app) => app.phase !== "Stopped")
  const before = activity.reached, reached = (activity.reached = (taking.length > 0 ? taking : apps).every(actions[activity.action].reached))
  if (Date.now() < activity.until && (before === undefined || before === reached || reached === (activity.state === "done"))) return activity
  activities.delete(keyOf(target))
  find("#announcer").textContent = ""
  return undefined
}

/** @param {Activity} activity @param {string} [link] leads to where there is room for all of it */
export const showActivity = ({ state, text, insist }, link) => h("p", { className: `activity ${state}`, title: text },
  link ? h("a", { href: link }, text) : h("span", {}, text), insist && h("button", { onclick: insist.run }, insist.label))

/** A browser drops its requests when the network changes, but the action goes on. @param {string} id @returns {Promise<ActionReport>} */
async function nextReport(id, triesLeft = 5) {
  await new Promise((resume) => setTimeout(resume, askEvery))
  try {
    return await (await call("act", { id })).json()
  } catch (error) {
    if (error instanceof ServerError || triesLeft === 0) throw error
    return nextReport(id, triesLeft - 1)
  }
}

/** Returns what a step says to the person. @param {Step} step @param {Target} target @param {Order} order @returns {Partial<Activity>} */
function read({ state, text, warnings = [], losesData, overrules }, target, order) {
  if (state === "busy") return { text: `${actions[order.action].doing}… ${text}` }
  const label = losesData ? "Delete the data and sleep" : order.action === "sleep" ? "End the hold and sleep" : "Shorten the hold"
  return {
    state, text: (state === "failed" ? `At ${clock(Date.now())}: ` : "") + [text, ...warnings].map(sentence).join(". "),
    until: Date.now() + (state === "done" && warnings.length === 0 ? successShown : warningShown),
    insist: state === "asks" ? { label, run: () => act([target], { ...order, losesData, overrules }) } : undefined,
  }
}

/** Gives an order for those of some targets that are not under the same already. @param {Target[]} wanted @param {Order} order */
export async function act(wanted, order) {
  const { action } = order
  const targets = wanted.filter((target) => activities.get(keyOf(target))?.state !== "busy" || activities.get(keyOf(target))?.action !== action)
    .map(({ namespace, target }) => ({ namespace, target }))
  if (targets.length === 0) return
  // A later action takes the place of one of these, which then shows nowhere.
  const own = targets.map((target) => {
    /** @type {Activity} */
    const activity = { action, state: "busy", text: `${actions[action].doing}…` }
    activities.set(keyOf(target), activity)
    return { target, activity }
  })
  /** Reports whether any is still under way. @param {(i: number) => Step | undefined} stepOf */
  function takeIn(stepOf) {
    own.forEach(({ target, activity }, i) => {
      const step = stepOf(i)
      if (step && activity.state === "busy") Object.assign(activity, read(step, target, order))
    })
    announce()
    return own.some(({ activity }) => activity.state === "busy")
  }
  announce()
  try {
    /** @type {ActionReport} */
    let report = await (await call("act", {}, { method: "POST", body: JSON.stringify({ ...order, targets }) })).json()
    while (takeIn((i) => report.steps[i])) report = await nextReport(report.id)
  } catch (error) {
    takeIn(() => ({ state: "failed", text: explain(error) }))
  }
  const [first] = own, succeeded = own.filter(({ activity }) => activity.state === "done").length
  find("#announcer").textContent = first && own.length === 1 ? `${first.target.target} in ${first.target.namespace}: ${first.activity.text}` : `${succeeded} of ${own.length} are done`
}
