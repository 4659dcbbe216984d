// The conflicts that are open. The list follows the space.

import { ask, load } from "./api.js";
import { empty, h, number, pager } from "./dom.js";
import { plain, value, whyFact } from "./facts.js";

const PAGE = 50;

export function showEscalations(_, signal) {
  const result = h("div");
  let start = 0,
    busy = false,
    stale = false;

  async function turn(offset) {
    [start, stale] = [offset, busy];
    if (busy) return;
    busy = true;
    await load(result, signal, async () => {
      const { escalations, total } = await ask("escalations", { offset }, signal);
      if (total && !escalations.length) [start, stale] = [0, true];
      if (!total) return empty("No open conflicts", "One opens when a relation with no policy gets a second value.");
      return [
        h(
          "div.bar",
          h("span", "These values hold at once. Settle them with resolve, or declare a policy."),
          pager(offset, PAGE, total, turn),
        ),
        escalations.map(card),
      ];
    });
    busy = false;
    if (stale) turn(start);
  }

  addEventListener("epoch", () => turn(start), { signal });
  turn(0);
  return [h("h1", "Escalations"), result];
}

function card({ subject, relation, values, total }) {
  const why = (each) =>
    relation === '"alias_of"' ? whyFact("alias", [subject, each]) : whyFact("current", [subject, relation, each]);
  return h(
    "article.card",
    h("h3", value(subject), h("span.arrow", plain(relation)), h("span.dim", `${number(total)} at once`)),
    values.map((each) => h("div.line", h("span.fact", value(each)), why(each))),
    total > values.length && h("div.line.dim", `and ${number(total - values.length)} more`),
  );
}
