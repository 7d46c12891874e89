// Shows the screen that the address names.

import { takeKey } from "./api.js"
import { detailView } from "./detail.js"
import { blank, clock, field, fill, find, h, remember, sentence } from "./dom.js"
import { chosenNamespace, fleet, follow, isRefused, news, rest } from "./fleet.js"
import { listView } from "./list.js"
import { planView } from "./plan.js"
import { roomView } from "./room.js"
import { savingsView } from "./savings.js"

/** @type {Record<string, (query: URLSearchParams) => View>} */
const screens = { "/detail": detailView, "/room": roomView, "/plan": planView, "/savings": savingsView }

const main = find("main")
/** It is undefined while there is no fleet to show. @type {View | undefined} */
let view
let shownFailure = ""
/** How far down to go once the screen is that long. @type {number | undefined} */
let place

function route() {
  const [path = "", text] = location.hash.slice(1).split("?"), query = new URLSearchParams(text)
  const namespace = query.get("namespace")
  // Whoever may not see all namespaces is shown the one that the address names.
  if (fleet.namespace && namespace && namespace !== fleet.namespace) return start(namespace)
  view = (screens[path] ?? listView)(query)
  document.title = `${view.title} · Torpor`
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${path in screens && path !== "/detail" ? path : "/"}` ? "page" : null
  }
  fill(main, view.element)
  place = history.state?.place ?? 0
}

function keepPlace() {
  if (view && place === undefined) history.replaceState({ place: scrollY }, "")
}

/** @param {Failure} failure */
function refusal({ error, status }) {
  const reason = h("p", {}, sentence(error))
  if (status !== 403 && status !== 404) return blank(status === 401 ? "You are not signed in" : "The cluster cannot be reached", reason)
  const namespace = h("input", { name: "namespace", required: true, value: chosenNamespace(), autocomplete: "off", spellcheck: false })
  const form = h("form", { className: "buttons" }, field("Namespace", namespace), h("button", { className: "primary" }, "Show it"))
  form.onsubmit = (event) => {
    event.preventDefault()
    remember("/", { namespace: namespace.value.trim() })
    start(namespace.value.trim())
  }
  return blank("Which namespace is yours?", namespace.value ? reason : h("p", {}, "You may not see every namespace."), form)
}

/** It has a line of its own in the header, which stays in sight and moves nothing. */
function showConnection() {
  const connection = find("#connection"), cause = fleet.failure?.error ?? "connecting"
  const state = !fleet.loaded || isRefused() ? "" : !fleet.live ? `Not live since ${clock(fleet.heard)}: ${cause}` : fleet.down.join("; ") || "Live"
  if (connection.textContent !== state) Object.assign(connection, { textContent: state, title: state, className: state === "Live" ? "Awake" : "Failed" })
}

function refresh() {
  showConnection()
  if (fleet.loaded && !isRefused()) {
    shownFailure = ""
    if (!view) route()
    view?.refresh()
    if (view && place !== undefined && !main.querySelector(".loading")) {
      scrollTo(0, place)
      place = undefined
    }
  } else if (fleet.failure && fleet.failure.error !== shownFailure) {
    view = undefined
    shownFailure = fleet.failure.error
    fill(main, refusal(fleet.failure))
  }
}

function start(namespace = chosenNamespace()) {
  if (isRefused() || namespace !== chosenNamespace()) {
    Object.assign(fleet, { failure: undefined, loaded: false })
    view = undefined
  }
  if (!view) fill(main, h("p", { className: "end" }, "Loading…"))
  shownFailure = ""
  follow(namespace)
}

history.scrollRestoration = "manual"
news.addEventListener("change", refresh)
addEventListener("hashchange", () => {
  const namespace = new URLSearchParams(location.hash.split("?")[1]).get("namespace")
  if (takeKey()) start()
  else if (isRefused() && namespace) start(namespace)
  view = undefined
  refresh()
  main.focus({ preventScroll: true })
})
let scrolling = 0
addEventListener("scroll", () => {
  clearTimeout(scrolling)
  scrolling = setTimeout(keepPlace, 100)
})
addEventListener("click", (event) => {
  keepPlace()
  // The second click of a double one means nothing of its own, whatever has come under the pointer.
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("a, button"))) return
  event.preventDefault()
  event.stopPropagation()
}, { capture: true })
document.addEventListener("visibilitychange", () => (document.hidden ? rest() : start()))
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[name=search]")
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement)) return
  event.preventDefault()
  search.focus()
})
takeKey()
if (!document.hidden) start()
