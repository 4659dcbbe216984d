// The panel that says why a fact holds, as a tree whose branches are built when they open, or why it does not.

import { ask, load, space } from "./api.js";
import { empty, field, form, h, number, put, remarks } from "./dom.js";
import { atom, confidence, dedent, episodeCard, fact, prove, spell, value, whyFact } from "./facts.js";

const OPEN_AT_FIRST = 30,
  OPEN_AT_ONCE = 300,
  DEEPEST = 24;
const GROUND_ATOM = /^!?([\p{L}_][\p{L}\p{N}_]*\((?:(?:"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*)(?:, )?)*\))$/u;

export function showProof({ why, bind, why_valid_at: valid_at, why_known_at: known_at }, signal) {
  const result = h("div.result"),
    times = { valid_at, known_at };
  const box = field("fact", "Fact", bind ? "" : why, space.memory ? "Alice --works_at--> Acme" : "path(1, 3)");
  box.classList.toggle("first", !why);
  if (why) {
    load(
      result,
      signal,
      async () => {
        const { verdicts } = await ask("why", { fact: why, bind, ...times }, signal);
        if (verdicts.length === 1 && bind) {
          const { relation, row } = verdicts[0].steps?.[0] ?? verdicts[0];
          box.lastChild.value = atom(relation, row);
        }
        if (!verdicts.length) return empty("No fact to prove", "The goal has only comparisons and negations.");
        return verdicts.map((each) => [
          remarks(each.remarks),
          each.steps ? tree(each.steps, times, signal) : absence(each, times),
        ]);
      },
      why,
    );
  }
  return [
    h("div.bar", h("h1", "Why"), h("button.quiet", { onclick: () => prove(null), "aria-label": "Close" }, "✕")),
    form(
      (fields) => prove(fields.fact, fields),
      box,
      field("valid_at", "Valid at", valid_at, "now"),
      field("known_at", "Known at", known_at, "now"),
      h("button.primary", "Explain"),
    ),
    why ? result : empty("Name a fact", "You get its proof or, if it does not hold, how close each rule comes."),
  ];
}

/** A line that opens. Its content is made the first time that it does. */
function branch(head, make) {
  const body = h("div.below"),
    node = h("details.step", h("summary", head), body);
  node.expand = () => {
    if (!body.firstChild) put(body, make());
    node.open = true;
  };
  node.addEventListener("toggle", () => node.open && node.expand());
  return node;
}

function tree(steps, times, signal) {
  const isTimeline = (step) => space.memory && ["current", "edge"].includes(step.relation);
  const source = ({ name, agent }) => h("span.source", name, agent != null && [" by ", h("b", agent)]);

  // The built-in steps between a fact and its episode start closed, so the fact names its source itself.
  const origin = (step) =>
    step.sources[0] ?? (isTimeline(step) && step.groups[0]?.length ? origin(steps[step.groups[0][0]]) : null);

  function sourceNode(each) {
    const head = [
      h("span.fact", h("span.dim", each.agent === null ? "asserted by " : "said in "), source(each)),
      confidence(each.confidence),
    ];
    if (each.agent === null) return h("div.step.leaf", head);
    return branch(head, () => {
      const target = h("div");
      load(target, signal, async () => episodeCard(await ask("episode", { name: spell(each.name) }, signal)));
      return target;
    });
  }

  function below(step, depth) {
    if (step.cut || depth >= DEEPEST) return whyFact(step.relation, step.row, times, "go on from here");
    const group = (positions, at) => [
      step.members > 1 && positions.length > 1 && h("div.dim", `member ${at + 1} of ${number(step.members)}`),
      positions.map((position) => node(steps[position], depth + 1)),
    ];
    return [
      step.rule && h("pre.rule", dedent(step.rule)),
      step.groups.map(group),
      step.sources.map(sourceNode),
      step.members > step.groups.length &&
        h("div.dim", `and ${number(step.members - step.groups.length)} more members`),
      step.asserters > step.sources.length &&
        h("div.dim", `and ${number(step.asserters - step.sources.length)} more sources`),
    ];
  }

  function node(step, depth) {
    const shown = fact(step.relation, step.row),
      from = origin(step);
    if (step.kind === "clock") return h("div.step.leaf", shown, h("span.dim", "the clock"));
    if (step.kind === "absent") {
      return h(
        "div.step.leaf",
        h("span.fact", h("span.not", "not"), " ", shown),
        !step.row.includes("_") && whyFact(step.relation, step.row, times, "why not"),
      );
    }
    const tag = from ? source(from) : step.label && h("span.tag", step.label);
    const element = branch([shown, tag, confidence(step.confidence)], () => below(step, depth));
    if (step.kind === "asserted" || (isTimeline(step) && depth > 0)) element.classList.add("detail");
    return element;
  }

  function expand(selector, most) {
    for (
      let closed;
      most > 0 && (closed = [...root.querySelectorAll(`${selector}:not([open])`)]).length;
      most -= closed.length
    ) {
      closed.slice(0, most).forEach((each) => each.expand());
    }
  }

  const root = h("div.tree", node(steps[0], 0));
  const collapse = () => root.querySelectorAll("details").forEach((each) => (each.open = false));
  expand("details:not(.detail)", OPEN_AT_FIRST);
  return [
    h(
      "div.bar",
      h("span.verdict.holds", "Holds"),
      h(
        "span",
        h("button.quiet", { onclick: () => expand("details", OPEN_AT_ONCE) }, "Expand all"),
        h("button.quiet", { onclick: collapse }, "Collapse all"),
      ),
    ),
    root,
  ];
}

function absence({ relation, row, holds, attempts, reason: summary }, times) {
  function literal(state, mark, text, reason) {
    const ground = text.length < 2000 && GROUND_ATOM.exec(text)?.[1];
    const label = (state === "held") === text.startsWith("!") ? "why not" : "why";
    return h(
      `div.line.${state}`,
      h("span.sign", mark),
      h("span.fact", h("code", text), reason && h("div.reason", reason)),
      ground ? h("button.why", { onclick: () => prove(ground, times) }, label) : null,
    );
  }
  const attempt = ({ rule, held, failed, reason, unmet, bindings }) =>
    h(
      "article.card.attempt",
      h("pre.rule", dedent(rule)),
      held.map((text) => literal("held", "✓", text)),
      literal("failed", "✕", failed, reason),
      unmet.map((text) => literal("unmet", "?", text)),
      Object.keys(bindings).length > 0 &&
        h(
          "div.line.dim",
          h(
            "span",
            "with ",
            Object.entries(bindings).map(([name, spelt], at) => [at > 0 && ", ", `${name} = `, value(spelt)]),
          ),
        ),
    );
  if (holds) return empty("It has just come to hold", "Ask again for its proof.");
  const verdict = [h("div.bar", h("span.verdict.fails", "Does not hold")), h("p", fact(relation, row))];
  if (summary) return [...verdict, h("p.dim", summary)];
  return [
    ...verdict,
    h(
      "p.dim",
      attempts.length
        ? "Nobody asserted it, and no rule derives it. The closest comes first."
        : "Nobody asserted it, and it has no rules.",
    ),
    attempts.map(attempt),
  ];
}
