// The frame: keeps the overview fresh, and shows the view and the proof that the address names.

import { PROOF, address, ask, pause, place, space, takeToken } from "./api.js";
import { bytes, count, h, number, problem, put, remarks } from "./dom.js";
import { showEntity } from "./entity.js";
import { showEscalations } from "./escalations.js";
import { prove } from "./facts.js";
import { showFeed } from "./feed.js";
import { showOperators } from "./operators.js";
import { showProof } from "./proof.js";
import { showQuery } from "./query.js";

const VIEWS = new Map(
  Object.entries({
    feed: showFeed,
    query: showQuery,
    entity: showEntity,
    escalations: showEscalations,
    operators: showOperators,
  }),
);
const TROUBLES = { UnavailableError: "Waiting for the daemon", AccessError: "No access", Gone: "Inspector stopped" };
const $ = (id) => document.getElementById(id);
const shown = new Map();
let builtinOpen = true;

/** Draws a part of the page anew if its fields have changed. What it was doing is aborted. */
function draw(id, fields, show, again) {
  const key = JSON.stringify(fields),
    before = shown.get(id);
  if (before?.key === key && !again) return;
  before?.controller.abort();
  const controller = new AbortController(),
    typing = $(id).contains(document.activeElement) && document.activeElement.name;
  shown.set(id, { key, controller });
  put($(id), show(fields, controller.signal));
  const inputs = [...$(id).querySelectorAll("input")];
  const input = inputs.find((each) => each.name === typing) ?? $(id).querySelector(".first input");
  input?.focus();
  input?.setSelectionRange(input.value.length, input.value.length);
}

function route(again) {
  if (takeToken()) shown.forEach((part) => (part.key = null));
  if (!space.epoch) return;
  const fields = Object.entries(place()),
    view = VIEWS.has(place().view) ? place().view : "feed";
  const part = (ofProof) => Object.fromEntries(fields.filter(([name]) => PROOF.includes(name) === ofProof));
  const inProof = $("proof").contains(document.activeElement) || document.activeElement.matches(".why");
  for (const link of $("views").children) link.ariaCurrent = link.dataset.view === view ? "page" : null;
  $("proof").hidden = place().why === undefined;
  draw("view", part(false), VIEWS.get(view), again && !inProof);
  draw("proof", part(true), $("proof").hidden ? () => null : showProof, again && inProof);
}

function showRelations() {
  const link = ({ name, arity, rows, goal }) =>
    h(
      "a",
      { href: address({ view: "query", goal }), title: goal },
      h("span", name, h("small", `/${arity}`)),
      h("span.dim", rows === null ? "lazy" : number(rows)),
    );
  const own = space.relations.filter((each) => !each.builtin);
  const builtin = space.relations.filter((each) => each.builtin).sort((a, b) => (b.rows > 0) - (a.rows > 0));
  const ontoggle = (event) => (builtinOpen = event.target.open);
  put(
    $("relations"),
    h("h2", "Your relations"),
    own.length ? own.map(link) : h("p.dim", "None yet"),
    space.memory && h("details", { open: builtinOpen, ontoggle }, h("summary", h("h2", "Built in")), builtin.map(link)),
  );
}

function showOverview(overview) {
  const first = !space.epoch,
    before = JSON.stringify(space.relations);
  Object.assign(space, overview);
  document.title = `${space.space} · Lemmalog`;
  put($("space"), space.space);
  put($("figures"), `epoch ${space.epoch} · ${count(space.rows, "row")} · ${bytes(space.memory_bytes)}`);
  put($("open"), number(space.escalations)).hidden = !space.escalations;
  document.querySelector("[data-view=escalations]").hidden = !space.memory;
  if (first || JSON.stringify(space.relations) !== before) showRelations();
  if (first) route();
  else if (overview.relations) dispatchEvent(new Event("epoch"));
}

function showState(state, label, notices) {
  if ($("link").textContent !== label) put($("link"), label).className = state;
  const next = h("div", notices);
  if (next.textContent !== $("notices").textContent) put($("notices"), next);
}

async function watch() {
  for (let known = null; ; await pause(1)) {
    if (document.hidden && known) continue;
    try {
      showOverview(await ask("overview", { epoch: known }));
      showState("live", "Live", remarks(space.notices));
      known = space.epoch;
    } catch (error) {
      showState("lost", TROUBLES[error.kind] ?? "Unavailable", problem(error));
      known = null;
    }
  }
}

function setTheme(theme) {
  if (theme) localStorage.setItem("theme", (document.documentElement.dataset.theme = theme));
}

$("theme").addEventListener("click", () => {
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme((document.documentElement.dataset.theme ?? (dark ? "dark" : "light")) === "dark" ? "light" : "dark");
});
$("ask-why").addEventListener("click", (event) => {
  event.preventDefault();
  prove("");
});
addEventListener("keydown", (event) => event.key === "Escape" && !$("proof").hidden && prove(null));
addEventListener("hashchange", () => route(false));
addEventListener("again", () => route(true));
setTheme(localStorage.getItem("theme"));
takeToken();
watch();
