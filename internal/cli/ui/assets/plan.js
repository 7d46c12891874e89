// The screen of torpor plan.

import { blank, button, clock, fixed, h, reconcile, remember, sentence, showNotes } from "./dom.js"
import { fleet } from "./fleet.js"
import { loader } from "./loader.js"

const pageSize = 100

/** @param {number} value */
const amount = (value) => value.toLocaleString([], { maximumFractionDigits: 3 })

/** @param {Plan} plan */
function tiles({ total, canSleep, currency = "" }) {
  const tile = (/** @type {string} */ label, /** @type {string} */ value) => h("p", { className: "tile" }, label, h("b", {}, value))
  return h("div", { className: "tiles" }, tile("Could sleep", `${canSleep.workloads} of ${total.workloads}`), tile("Their CPU cores", amount(canSleep.cpu)),
    tile("Their memory", `${amount(canSleep.memoryGiB)} GiB`), total.gpus > 0 && tile("Their GPUs", amount(canSleep.gpus)),
    canSleep.monthlyCost !== undefined && tile("Their cost in a month", `${fixed(canSleep.monthlyCost)} ${currency}`))
}

/** @param {Prospect} item */
function verdict({ namespace, kind, name, enrolled, canSleep, obstacles }) {
  if (!canSleep) return obstacles.map(({ problem, cure }) => h("p", {}, h("b", {}, `No: ${problem}. `), sentence(cure)))
  return enrolled ? ["Yes, enrolled"] : ["Yes: ", h("code", {}, `torpor enable ${kind.toLowerCase()}/${name} -n ${namespace}`)]
}

/** @param {Prospect[]} items @param {boolean} priced */
const table = (items, priced) => h("table", { className: "wordy" },
  h("thead", {}, h("tr", {}, h("th", {}, "Workload"), h("th", {}, "Can sleep"), ...["Routing", "CPU", "Memory GiB", ...(priced ? ["A month"] : [])].map((title) => h("th", { className: "minor" }, title)))),
  h("tbody", {}, ...items.map((item) => h("tr", {}, h("th", { scope: "row" }, `${item.namespace} / ${item.name}`), h("td", {}, ...verdict(item)),
    ...[item.routing ?? "", amount(item.cpu), amount(item.memoryGiB), ...(priced ? [fixed(item.monthlyCost ?? 0)] : [])].map((text) => h("td", { className: "minor" }, text))))))

/** @param {URLSearchParams} query @returns {View} */
export function planView(query) {
  const made = h("p"), notes = h("div"), body = h("div", { className: "cards" })
  let shown = Math.max(Number(query.get("shown")) || 0, pageSize)

  /** @param {Plan} plan */
  function show(plan) {
    const more = () => {
      remember("/plan", { shown: String((shown += 4 * pageSize)) })
      show(plan)
    }
    // What is left to do comes first.
    const items = plan.items.toSorted((a, b) => Number(a.enrolled && a.canSleep) - Number(b.enrolled && b.canSleep))
    const card = () => h("section", { className: "card" }, table(items.slice(0, shown), plan.total.monthlyCost !== undefined),
      items.length > shown && h("p", { className: "end" }, `${shown} of ${items.length}`, button("Show more", more)))
    showNotes(notes, plan.notes)
    reconcile(body, items.length === 0 ? [{ key: "none", version: "", build: () => blank("There is no workload here") }] : [
      { key: "tiles", version: JSON.stringify([plan.total, plan.canSleep]), build: () => tiles(plan) },
      { key: "table", version: JSON.stringify([items.length, items.slice(0, shown)]), build: card },
    ])
  }

  const load = loader("plan", body, (/** @type {Plan} */ plan) => {
    made.textContent = `What could sleep ${fleet.namespace ? `in ${fleet.namespace}` : "in all namespaces"}, as of ${clock(Date.now())}`
    show(plan)
  })
  const refresh = () => void load({ namespace: fleet.namespace })
  return { title: "Plan", refresh, element: h("div", {}, h("div", { className: "heading" }, h("h1", {}, "Plan"), made), body, notes) }
}
