// Values and facts. A value is the text that spells it in a rule, and is never turned into a JavaScript number.

import { address, go, space, withProof } from "./api.js";
import { clip, h, time } from "./dom.js";

const FOREVER = "9223372036854775807";
const TIME_COLUMNS = new Map(
  Object.entries({ edge: [3, 4, 5], observation: [3, 7, 8], episode: [1, 2], believed: [3] }),
);
const WORDS = /^[\p{L}_][\p{L}\p{N}_.@/]*([ -][\p{L}\p{N}_.@/]+)*$/u;

const isText = (spelt) => spelt.startsWith('"');
const isCut = (spelt) => spelt.endsWith("…");
export const spell = (text) => JSON.stringify(text);
export const atom = (relation, row) => `${relation}(${row.join(", ")})`;
export const entityAddress = (spelt) => address({ view: "entity", name: spelt });

/** Plain words lose their quotes. Anything else keeps them, so "1" does not look like 1. */
export function plain(spelt) {
  const inner = spelt.slice(1, -1);
  return isText(spelt) && inner.length < 200 && WORDS.test(inner) && !/^(_|forever)$/.test(inner) ? inner : spelt;
}

export function value(spelt) {
  if (spelt === FOREVER && space.memory) return h("span.moment", { title: spelt }, "forever");
  const shown = clip(plain(spelt), 120);
  if (spelt === "_" || isCut(spelt)) return h("bdi.value", { title: spelt }, shown);
  return h(
    `a.value.${isText(spelt) ? "text" : "number"}`,
    { href: entityAddress(spelt), title: spelt },
    h("bdi", shown),
  );
}

/** A value that stands in these columns of these relations. If one of them holds times, it is shown as a date. */
export function valueAt(spelt, places) {
  const timed = ([relation, column]) =>
    relation === "now" || (space.memory && TIME_COLUMNS.get(relation)?.includes(column));
  const isTime = places.some(timed) && /^-?\d{1,12}$/.test(spelt);
  return isTime ? h("span.moment", { title: spelt }, time(Number(spelt))) : value(spelt);
}

export function fact(relation, row) {
  if (space.memory && relation === "current") {
    return h("span.fact", value(row[0]), " ", h("span.arrow", h("bdi", clip(plain(row[1]), 60))), " ", value(row[2]));
  }
  const cell = (spelt, column) => valueAt(spelt, [[relation, column]]);
  return h(
    "span.fact",
    h("b", relation),
    "(",
    row.map((spelt, column) => [column > 0 && ", ", cell(spelt, column)]),
    ")",
  );
}

export const confidence = (level) =>
  h(
    "span.confidence",
    { title: `Confidence ${level}` },
    h("span.meter", h("span", { style: { width: `${level * 100}%` } })),
    String(Number(level.toPrecision(3))),
  );

export function prove(why, { bind, valid_at, known_at } = {}) {
  go(withProof({ why, bind, why_valid_at: valid_at || null, why_known_at: known_at || null }));
}

const button = (label, row, onclick) => h("button.why", { onclick, disabled: row.some(isCut) }, label);

export const whyFact = (relation, row, options, label = "why") =>
  button(label, row, () => prove(atom(relation, row), options));

export function whyAnswer(goal, columns, row, options, label = "why") {
  const bind = JSON.stringify(Object.fromEntries(columns.map((name, column) => [name, row[column]])));
  return button(label, row, () => prove(goal, { ...options, bind }));
}

export const factLine = ({ relation, row, confidence: level }) =>
  h("div.line", fact(relation, row), confidence(level), whyFact(relation, row));

export const episodeCard = ({ at, agent, speaker, thread, text }) =>
  h(
    "blockquote",
    h("div.dim", `${time(at)} UTC, by `, h("b", agent), speaker && `, said by ${speaker}`, thread && `, in ${thread}`),
    h("pre", dedent(text)),
  );

export function dedent(text) {
  const lines = text
    .trimEnd()
    .replace(/^\s*\n/, "")
    .split("\n");
  const margin = lines.reduce((least, line) => (line.trim() ? Math.min(least, line.search(/\S/)) : least), Infinity);
  return lines.map((line) => line.slice(margin)).join("\n");
}
