// Shows the screen that the address names.

import { takeKey } from "./api.js"
import { detailView } from "./detail.js"
import { blank, field, fill, find, h, sentence } from "./dom.js"
import { fleet, follow, isRefused, news, rest } from "./fleet.js"
import { listView } from "./list.js"
import { savingsView } from "./savings.js"

const main = find("main")
/** It is undefined while there is no fleet to show. @type {View | undefined} */
let view
let shownFailure = ""

function route() {
  const [path, query] = location.hash.slice(1).split("?")
  view = (path === "/savings" ? savingsView : path === "/detail" ? detailView : listView)(new URLSearchParams(query))
  document.title = `${view.title} · Torpor`
  find("#to-fleet").ariaCurrent = path === "/savings" ? null : "page"
  find("#to-savings").ariaCurrent = path === "/savings" ? "page" : null
  fill(main, view.element)
}

/** @param {Failure} failure */
function refusal({ error, status }) {
  const reason = h("p", {}, sentence(error))
  if (status !== 403 && status !== 404) return blank(status === 401 ? "You are not signed in" : "The cluster cannot be reached", reason)
  const namespace = h("input", { name: "namespace", required: true, value: sessionStorage.getItem("namespace") ?? "", autocomplete: "off", spellcheck: false })
  const form = h("form", { className: "buttons" }, field("Namespace", namespace), h("button", { className: "primary" }, "Show it"))
  form.onsubmit = (event) => {
    event.preventDefault()
    sessionStorage.setItem("namespace", namespace.value.trim())
    start()
  }
  return blank("Which namespace is yours?", namespace.value ? reason : h("p", {}, "You may not see every namespace."), form)
}

function refresh() {
  const connection = find("#connection"), usable = fleet.loaded && !isRefused()
  const state = fleet.live ? "Live" : usable ? "Not live, trying again" : ""
  if (connection.textContent !== state) Object.assign(connection, { textContent: state, className: fleet.live ? "Awake" : "Failed" })
  connection.title = fleet.failure?.error ?? ""
  if (usable) {
    shownFailure = ""
    if (!view) route()
    view?.refresh()
  } else if (fleet.failure && fleet.failure.error !== shownFailure) {
    view = undefined
    shownFailure = fleet.failure.error
    fill(main, refusal(fleet.failure))
  }
}

function start() {
  if (!view) fill(main, h("p", { className: "end" }, "Loading…"))
  if (isRefused()) Object.assign(fleet, { failure: undefined, loaded: false })
  shownFailure = ""
  follow(sessionStorage.getItem("namespace") ?? "")
}

news.addEventListener("change", refresh)
addEventListener("hashchange", () => {
  if (takeKey()) start()
  view = undefined
  refresh()
  scrollTo(0, 0)
  main.focus({ preventScroll: true })
})
document.addEventListener("visibilitychange", () => (document.hidden ? rest() : start()))
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[name=search]")
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement)) return
  event.preventDefault()
  search.focus()
})
takeKey()
if (!document.hidden) start()
