// Wakes, holds and puts to sleep, and remembers how each of those stands.

import { call, explain, ServerError } from "./api.js"
import { find, h, localTime, sentence } from "./dom.js"
import { announce } from "./fleet.js"

const askEvery = 500
const successShown = 8000

/** @type {Record<Action, {doing: string, done: string}>} */
const words = {
  wake: { doing: "Waking", done: "It is awake" },
  hold: { doing: "Waking", done: "It is kept awake" },
  unhold: { doing: "Ending the hold", done: "The hold has ended" },
  sleep: { doing: "Putting it to sleep", done: "It is asleep" },
}

/** @typedef {{action: Action, state: "busy" | "done" | "failed", text: string, insist?: () => void}} Activity */
/** @type {Map<string, Activity>} */
const activities = new Map()

/** @param {string} namespace @param {string} target */
export const activityOf = (namespace, target) => activities.get(`${namespace} ${target}`)

/** @param {Activity} activity */
export const showActivity = (activity) => h("p", { className: `activity ${activity.state}` }, activity.text,
  activity.insist && h("button", { onclick: activity.insist }, "Delete the data and sleep"))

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

/** @param {string} namespace @param {string} target @param {Action} action @param {string} span is the length of a hold */
export async function act(namespace, target, action, span = "", losesData = false) {
  const key = `${namespace} ${target}`
  if (activities.get(key)?.state === "busy" && activities.get(key)?.action === action) return
  /** A later action takes its place, and this one then shows nowhere. @type {Activity} */
  const activity = { action, state: "busy", text: `${words[action].doing}…` }
  activities.set(key, activity)
  announce()
  try {
    /** @type {ActionReport} */
    let report = await (await call("act", {}, { method: "POST", body: JSON.stringify({ namespace, target, action, for: span, losesData }) })).json()
    while (!report.done) {
      activity.text = `${words[action].doing}… ${report.progress ?? ""}`
      announce()
      report = await nextReport(report.id)
    }
    if (report.losesData) activity.insist = () => act(namespace, target, action, span, true)
    if (report.failure) throw new ServerError({ error: report.failure, status: 0 })
    const done = words[action].done + (report.until ? ` until ${localTime(report.until)}` : "")
    Object.assign(activity, { state: "done", text: [done, ...(report.warnings ?? [])].map(sentence).join(". ") })
    if (!report.warnings) setTimeout(() => activities.get(key) === activity && activities.delete(key) && announce(), successShown)
  } catch (error) {
    Object.assign(activity, { state: "failed", text: sentence(explain(error)) })
  }
  find("#announcer").textContent = `${target} in ${namespace}: ${activity.text}`
  announce()
}
