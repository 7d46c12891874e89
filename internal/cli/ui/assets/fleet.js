// Keeps the page's copy of the fleet.

import { call, explain, lines, ServerError } from "./api.js"

const retryAfter = 2000

export const fleet = {
  /** @type {Map<string, Member>} */
  apps: new Map(),
  /** @type {Environment[]} */
  environments: [],
  /** It is empty if the fleet is of all namespaces. */
  namespace: "",
  /** @type {string[]} */
  notes: [],
  loaded: false,
  live: false,
  /** Why the last connection has ended. Its status is 0 if the server has not answered. @type {Failure | undefined} */
  failure: undefined,
}

/** Tells of a change of the fleet, or of an action. */
export const news = new EventTarget()
export const announce = () => news.dispatchEvent(new Event("change"))

let following = new AbortController()

/** Stops following. A browser has six connections to a host, which tabs that nobody looks at must not use up. */
export const rest = () => following.abort()

/** Follows a namespace, or whatever the user may see for an empty one, in place of the last. @param {string} namespace */
export async function follow(namespace) {
  following.abort()
  following = new AbortController()
  const { signal } = following
  while (!signal.aborted) {
    try {
      let first = true
      for await (const update of /** @type {AsyncGenerator<Update>} */ (lines(await call("fleet", { namespace }, { signal })))) {
        if (first) fleet.apps.clear()
        first = false
        apply(update)
      }
    } catch (error) {
      if (signal.aborted) return
      fleet.failure = { error: explain(error), status: error instanceof ServerError ? error.status : 0 }
    }
    fleet.live = false
    announce()
    if (isRefused()) return
    await new Promise((resume) => setTimeout(resume, retryAfter))
  }
}

/** Reports whether the last failure is one that waiting does not cure. */
export const isRefused = () => [401, 403, 404].includes(fleet.failure?.status ?? 0)

/** @param {Update} update */
function apply(update) {
  update.changed.forEach((app) => fleet.apps.set(app.id, app))
  update.gone.forEach((id) => fleet.apps.delete(id))
  /** @type {Map<string, Environment>} */
  const all = new Map()
  for (const app of fleet.apps.values()) {
    const target = app.group ? `group/${app.group}` : app.target
    const key = `${app.namespace} ${target}`
    const environment = all.get(key) ?? { namespace: app.namespace, target, name: app.group ?? app.name, apps: [] }
    environment.apps.push(app)
    all.set(key, environment)
  }
  const order = new Intl.Collator(undefined, { numeric: true })
  fleet.environments = [...all.values()].sort((a, b) => order.compare(a.namespace, b.namespace) || order.compare(a.name, b.name))
  Object.assign(fleet, { namespace: update.namespace, notes: update.notes, live: update.live, loaded: true, failure: undefined })
  announce()
}

/** The phases, with those that most need a look first. @type {Phase[]} */
export const phases = ["Failed", "Waking", "Awake", "Drowsy", "Closing", "Paused", "Asleep", "Stopped"]

/** Returns the app that stands for several: of those in the first phase, the one with the most to say. @template {App} Some @param {Some[]} apps */
export const leading = (apps) => apps.reduce((best, app) => ((phases.indexOf(app.phase) - phases.indexOf(best.phase) || best.next.length - app.next.length) < 0 ? app : best))

/** @param {string} namespace @param {string} target */
export const linkTo = (namespace, target) => `#/detail?${new URLSearchParams({ namespace, target })}`
