// One entity: its neighbours as a diagram, its timeline, and the other facts that name it.

import { address, ask, go, load, space } from "./api.js";
import { clip, count, empty, field, form, h, number, section, svg, table, time } from "./dom.js";
import { atom, confidence, entityAddress, episodeCard, fact, factLine, plain, spell, value, whyFact } from "./facts.js";

export function showEntity({ name = "", relation }, signal) {
  const result = h("div.result"),
    box = field("name", "Name", plain(name), 'Alice, 42, or "42" for the text');
  box.classList.toggle("first", !name);
  if (name) load(result, signal, async () => describe(await ask("entity", { name, relation }, signal), relation));
  return [
    h("h1", "Entity"),
    form((fields) => go({ view: "entity", name: fields.name }), box, h("button.primary", "Show")),
    name ? result : empty("Name an entity", "Or click any value on another view. Letter case matters."),
  ];
}

function describe(entity, relation) {
  const { links, uses, episode, relations = [] } = entity;
  const parts = [
    episode && section("Episode", episodeCard(episode)),
    links.some((use) => use.total) &&
      section(
        "Neighbours",
        neighbours(entity),
        links.map((use) => rest(entity, use)),
      ),
    relations.length > 0 && section("Timeline", timeline(entity, relation)),
    uses.length > 0 &&
      section(
        "In your relations",
        uses.map((use) => [h("div.card", use.facts.map(factLine)), rest(entity, use)]),
      ),
  ];
  return parts.some(Boolean)
    ? parts
    : empty(`Nothing is known of ${entity.value}`, "Letter case matters, and a number differs from its text.");
}

/** A link to all the facts of which only some are shown. */
function rest(entity, { relation, arity, column, total, facts }) {
  const goal = atom(
    relation,
    Array.from({ length: arity }, (_, at) => (at === column ? entity.value : `X${at + 1}`)),
  );
  return (
    total > facts.length &&
    h("p", h("a", { href: address({ view: "query", goal }) }, `All ${number(total)} of ${clip(goal, 80)}`))
  );
}

/** What points at the entity is on its left, and what it points at on its right. */
function neighbours({ value: centre, links }) {
  const side = (outward) =>
    links
      .filter((use) => (use.column === 0) === outward)
      .flatMap((use) => use.facts)
      .slice(0, 24);
  const sides = [side(false), side(true)],
    height = Math.max(...sides.map((each) => each.length), 1) * 38 + 16;
  const pill = (spelt, x, y, kind) =>
    svg(
      "a",
      { href: entityAddress(spelt), class: kind },
      svg("title", {}, spelt),
      svg("rect", { x, y: y - 14, width: 150, height: 28, rx: 14 }),
      svg("text", { x: x + 75, y: y + 4 }, clip(plain(spelt), 19)),
    );
  const spoke =
    (outward) =>
    ({ relation, row }, at, all) => {
      const y = height / 2 + (at - (all.length - 1) / 2) * 38,
        middle = height / 2;
      const path = outward
        ? `M515 ${middle}C560 ${middle} 550 ${y} 600 ${y}H716`
        : `M160 ${y}H280C330 ${y} 315 ${middle} 361 ${middle}`;
      const [tipX, tipY] = outward ? [720, y] : [365, middle];
      return [
        svg("path", { d: path, class: "wire" }),
        svg("path", { d: `M${tipX} ${tipY}l-8 -4v8z`, class: "tip" }),
        svg(
          "text",
          { x: outward ? 652 : 224, y: y - 6, class: "dim" },
          clip(row.length === 3 ? plain(row[1]) : relation, 18),
        ),
        pill(outward ? row.at(-1) : row[0], outward ? 720 : 10, y, "pill"),
      ];
    };
  return h(
    "div.card",
    svg(
      "svg",
      { viewBox: `0 0 880 ${height}`, class: "neighbours" },
      sides[0].map(spoke(false)),
      sides[1].map(spoke(true)),
      pill(centre, 365, height / 2, "pill centre"),
    ),
  );
}

function timeline({ value: name, timeline: entries, observations, relations }, only) {
  const chip = (label, relation) =>
    h(
      "a.chip",
      { href: address({ view: "entity", name, relation }), "aria-current": relation === only && "true" },
      label,
    );
  const moments = [space.clock, ...entries.flatMap((each) => [each.at, each.until ?? each.at])];
  const first = Math.min(...moments),
    length = (Math.max(...moments) - first || 1) * 1.08;
  const advice = relations.length > 1 && !only ? "Choose a relation." : "Query the relation observation.";
  const percent = (seconds) => `${(seconds / length) * 100}%`;
  function line(entry) {
    const { row, at, until, status, ends, episode, agent, withdrawn } = entry;
    const span = ends || withdrawn !== null ? 0 : (until ?? first + length) - at;
    return h(
      `tr.${status}`,
      h("td.fit.moment", time(at), until !== null && h("div", `to ${time(until)}`)),
      h(
        "td.wide",
        ends && h("span.dim", "end of "),
        fact("current", row),
        h("div.track", h("span", { style: { left: percent(at - first), width: percent(span) } })),
      ),
      h("td.fit", h("span.status", { title: withdrawn !== null && `Withdrawn ${time(withdrawn)}` }, status)),
      h("td.fit", value(spell(episode)), h("span.dim", " by "), clip(agent, 40)),
      h("td.fit", confidence(entry.confidence)),
      h(
        "td.fit.action",
        whyFact(
          "current",
          row,
          { valid_at: status !== "current" && String(at) },
          ends || withdrawn !== null ? "why not" : "why",
        ),
      ),
    );
  }
  return [
    relations.length > 1 &&
      h(
        "p.chips",
        chip("all", undefined),
        relations.map((each) => chip(each, each)),
      ),
    entries.length < observations &&
      h(
        "p.notice",
        entries.length
          ? `These are the latest ${entries.length} of ${count(observations, "observation")}.`
          : `${count(observations, "observation")} are too many to list. ${advice}`,
      ),
    entries.length > 0 &&
      table(["From (UTC)", "Fact", "Status", "Source", "Confidence", ""], entries.toReversed().map(line)),
  ];
}
