// The live feed, newest epoch first. It keeps a bounded number of lines.

import { go, pause, space, stream } from "./api.js";
import { count, empty, field, form, h, number, problem, put, remarks } from "./dom.js";
import { confidence, fact, value, whyAnswer, whyFact } from "./facts.js";

const MOST_LINES = 600;
const FINAL = ["RuleError", "DataError", "LimitError"];

// It outlives the view, so that coming back goes on where it left off.
let log = null;

export function showFeed({ goal = "" }, signal) {
  if (log?.goal !== goal) log = { goal, since: null, columns: null, list: h("div.updates") };
  const own = log,
    notes = h("div");
  let paused = false,
    controller;

  function restart() {
    controller?.abort();
    controller = new AbortController();
    // A browser has few connections for a server, so a tab that is out of sight gives up its own.
    if (!paused && !document.hidden) follow(own, notes, AbortSignal.any([signal, controller.signal]));
  }
  function toggle(event) {
    paused = !paused;
    put(event.target, paused ? "Resume" : "Pause");
    restart();
  }
  document.addEventListener("visibilitychange", restart, { signal });
  restart();
  return [
    h("h1", "Live feed"),
    form(
      (fields) => go({ view: "feed", goal: fields.goal || null }),
      field("goal", "Goal", goal, space.memory ? "current and your relations" : "all relations"),
      h("button.primary", "Follow"),
      h("button", { type: "button", onclick: toggle }, "Pause"),
    ),
    notes,
    own.list,
  ];
}

async function follow(own, notes, signal) {
  for (; !signal.aborted; await pause(1)) {
    try {
      for await (const message of stream("feed", { goal: own.goal, since: own.since }, signal)) {
        if (message.remarks) put(notes, remarks(message.remarks));
        own.columns = message.columns ?? own.columns;
        own.since = message.since ?? own.since;
        if (message.updates) add(own, message);
      }
    } catch (error) {
      if (FINAL.includes(error.kind)) return put(notes, problem(error, own.goal));
    }
  }
}

function add(own, { updates, skipped }) {
  const { list } = own;
  list.querySelector(".empty")?.remove();
  if (skipped) list.prepend(h("p.gap", `${count(skipped, "epoch")} went by too fast to show`));
  for (const update of updates) {
    const nothing = update.snapshot && !update.added && !list.firstChild;
    list.prepend(nothing ? empty("Nothing holds yet", "Facts appear here as they are written.") : card(own, update));
  }
  let lines = 0;
  for (const child of [...list.children]) {
    if (lines > MOST_LINES) child.remove();
    lines += child.childElementCount || 1;
  }
}

function card(own, { epoch, snapshot, cleared = [], added, retracted, events }) {
  const more = added + retracted - events.length;
  return h(
    "article.card",
    h(
      "h3",
      `Epoch ${epoch}`,
      snapshot
        ? h("span.dim", `snapshot of ${count(added, "row")}`)
        : [added > 0 && h("span.plus", `+${number(added)}`), retracted > 0 && h("span.minus", `−${number(retracted)}`)],
    ),
    cleared.map((relation) => h("div.line.retracted", h("span.sign", "−"), h("span.fact", `all of ${relation}`))),
    events.map((event) => line(own, event, snapshot)),
    more > 0 &&
      h("div.line.dim", events.length ? `and ${number(more)} more` : "Too many to list. Changes appear above."),
  );
}

function line({ goal, columns }, { added, relation, row, confidence: level }, snapshot) {
  const label = added ? "why" : "why not";
  const binding = () => columns.map((name, at) => [at > 0 && ", ", h("span.dim", `${name} = `), value(row[at])]);
  return h(
    `div.line.${snapshot ? "held" : added ? "added" : "retracted"}`,
    h("span.sign", snapshot ? "·" : added ? "+" : "−"),
    goal ? h("span.fact", columns.length ? binding() : "true") : fact(relation, row),
    confidence(level),
    goal ? whyAnswer(goal, columns, row, {}, label) : whyFact(relation, row, {}, label),
  );
}
