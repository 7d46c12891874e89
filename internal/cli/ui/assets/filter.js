// Says which apps match what has been typed.

import { call } from "./api.js"

/** @type {Record<Requirement["operator"], (value: string | undefined, wanted: string[]) => boolean>} */
const operators = {
  in: (value, wanted) => value !== undefined && wanted.includes(value),
  "=": (value, wanted) => value === wanted[0],
  "==": (value, wanted) => value === wanted[0],
  notin: (value, wanted) => value === undefined || !wanted.includes(value),
  "!=": (value, wanted) => value !== wanted[0],
  exists: (value) => value !== undefined,
  "!": (value) => value === undefined,
  gt: (value, wanted) => parseInt(value ?? "") > Number(wanted[0]),
  lt: (value, wanted) => parseInt(value ?? "") < Number(wanted[0]),
}

/** Plain words need no parser, and so no request. The server has the commands' parser for the rest. @param {string} search @param {string} label @returns {Filter | Promise<Filter>} */
export const readFilter = (search, label) => label.trim() || search.includes("/")
  ? call("filter", { search, label }).then((response) => response.json())
  : { words: search.toLowerCase().split(/\s+/), requirements: [] }

/** @param {Filter} filter @param {Member} app */
export const matches = ({ words, requirements }, app) =>
  words.every((word) => app.id.includes(word) || app.group?.toLowerCase().includes(word)) &&
  requirements.every(({ key, operator, values }) => operators[operator](Object.hasOwn(app.labels, key) ? app.labels[key] : undefined, values))
