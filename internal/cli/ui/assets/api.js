// Calls the server.

export class ServerError extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(failure.error)
    this.status = failure.status
  }
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof ServerError ? error.message : "the page cannot reach its server: check that torpor ui still runs")

/** Moves the key out of the address, to where this page's other tabs find it too. */
export function takeKey() {
  if (!location.hash.startsWith("#key=")) return false
  localStorage.setItem("key", location.hash.slice("#key=".length))
  history.replaceState(null, "", "#/")
  return true
}

/** @param {string} endpoint @param {Record<string, string>} query @param {RequestInit} options */
export async function call(endpoint, query, options = {}) {
  const response = await fetch(`api/${endpoint}?${new URLSearchParams(query)}`, { ...options, headers: { "X-Torpor-Key": localStorage.getItem("key") ?? "" } })
  if (response.ok) return response
  throw new ServerError(await response.json().catch(() => ({ error: `the server answers ${response.status}: load the page again`, status: response.status })))
}

/**
 * Yields the lines of an answer as they come.
 * @template {object} Line
 * @param {Response} response
 * @returns {AsyncGenerator<Line>}
 */
export async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader()
  for (let rest = "", chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const texts = (rest + chunk.value).split("\n")
    rest = texts.pop() ?? ""
    for (const text of texts) {
      /** @type {Line | Failure} */
      const line = JSON.parse(text)
      if ("error" in line) throw new ServerError(line)
      yield line
    }
  }
}
