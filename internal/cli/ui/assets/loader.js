// Keeps a screen's own data up to date.

import { call, explain, ServerError } from "./api.js"
import { blank, h, sentence, update } from "./dom.js"
import { announce, fleet } from "./fleet.js"

const staleAfter = 10_000
/** What is slow to make is asked for less often. */
const restFactor = 10

/**
 * Returns the function that loads an endpoint's answer and shows it, unless the last is of the same query and version, and fresh.
 * The last answer stays through an outage, of which the header tells.
 * @template Answer
 * @param {string} endpoint
 * @param {HTMLElement} body is where a failure is shown
 * @param {(answer: Answer) => void} show
 * @returns {(query: Record<string, string>, version?: string) => Promise<void>}
 */
export function loader(endpoint, body, show) {
  let asked = "", askedVersion = "", shown = "", due = 0
  /** @type {AbortController | undefined} */
  let loading
  update(body, "loading", () => h("p", { className: "end loading" }, "Loading…"))
  return async (query, version = "") => {
    const key = JSON.stringify(query), began = Date.now()
    if (key === asked && (loading || !fleet.live || (version === askedVersion && began < due))) return
    loading?.abort()
    const { signal } = (loading = new AbortController())
    ;[asked, askedVersion] = [key, version]
    try {
      show(await (await call(endpoint, query, { signal })).json())
      shown = key
    } catch (error) {
      if (signal.aborted) return
      if (shown !== key || (error instanceof ServerError && error.status < 500)) {
        update(body, explain(error), () => blank("It cannot be shown", h("p", {}, sentence(explain(error)))))
      }
    }
    loading = undefined
    due = Date.now() + Math.max(staleAfter, restFactor * Math.min(Date.now() - began, staleAfter))
    announce()
  }
}
