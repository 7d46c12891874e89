// Keeps the page's copy of the fleet.

import { call, explain, lines, ServerError } from "./api.js"

const retryAfter = 2000
/** The server sends a line at least every ten seconds. */
const longestSilence = 20_000
const unanswered = { error: "the API server does not answer", status: 502 }

export const fleet = {
  /** @type {Map<string, Member>} */
  apps: new Map(),
  /** @type {Environment[]} */
  environments: [],
  /** It is empty if the fleet is of all namespaces. */
  namespace: "",
  /** @type {string[]} */
  notes: [],
  /** @type {Pool[]} */
  pools: [],
  /** @type {string[]} */
  down: [],
  loaded: false,
  live: false,
  /** When it was last known to be up to date. */
  heard: 0,
  /** Why it is not live. Its status is 0 if the server has not answered. @type {Failure | undefined} */
  failure: undefined,
}

/** Tells of a change of the fleet, or of an action. */
export const news = new EventTarget()
export const announce = () => news.dispatchEvent(new Event("change"))

let following = new AbortController()

/** Stops following. A browser has six connections to a host, which tabs that nobody looks at must not use up. */
export function rest() {
  following.abort()
  fleet.live = false
}

export const chosenNamespace = () => sessionStorage.getItem("namespace") ?? ""

/** Follows a namespace, or whatever the user may see for an empty one, in place of the last. @param {string} namespace */
export async function follow(namespace) {
  sessionStorage.setItem("namespace", namespace)
  following.abort()
  following = new AbortController()
  const { signal } = following
  while (!signal.aborted) {
    const silence = new AbortController()
    let watchdog = setTimeout(() => silence.abort(), longestSilence)
    try {
      let first = true
      const response = await call("fleet", { namespace }, { signal: AbortSignal.any([signal, silence.signal]) })
      for await (const update of /** @type {AsyncGenerator<Update>} */ (lines(response))) {
        clearTimeout(watchdog)
        watchdog = setTimeout(() => silence.abort(), longestSilence)
        if (first && update.live) fleet.apps.clear()
        first &&= !update.live
        if (update.live) apply(update)
        Object.assign(fleet, { live: update.live, failure: update.live ? undefined : unanswered })
        announce()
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
    const environment = all.get(key) ?? { key, namespace: app.namespace, target, name: app.group ?? app.name, apps: [] }
    environment.apps.push(app)
    all.set(key, environment)
  }
  const order = new Intl.Collator(undefined, { numeric: true })
  fleet.environments = [...all.values()].sort((a, b) => order.compare(a.namespace, b.namespace) || order.compare(a.name, b.name))
  const { namespace, notes, pools, down } = update
  Object.assign(fleet, { namespace, notes, pools, down, loaded: true, heard: Date.now() })
}

/** The phases, with those that most need a look first. @type {Phase[]} */
export const phases = ["Failed", "Waking", "Awake", "Drowsy", "Closing", "Paused", "Asleep", "Stopped"]

/** Returns the app that stands for several: of those in the first phase, the one with the most to say. @template {App} Some @param {Some[]} apps */
export const leading = (apps) => apps.reduce((best, app) => ((phases.indexOf(app.phase) - phases.indexOf(best.phase) || best.next.length - app.next.length) < 0 ? app : best))

/** @param {string} namespace @param {string} target */
export const linkTo = (namespace, target) => `#/detail?${new URLSearchParams({ namespace, target })}`

/** Returns an app, or those of a group. @param {Target} target */
export const membersOf = ({ namespace, target }) =>
  [...fleet.apps.values()].filter((app) => app.namespace === namespace && (app.target === target || `group/${app.group}` === target))

/** Returns the link to an app that is given as KIND/NAME, if the fleet has it. @param {string} namespace @param {string} name */
export function linkToApp(namespace, name) {
  const app = fleet.apps.get(`${namespace}/${name}`)
  return app && linkTo(namespace, app.target)
}
