// The query box, and its answer in pages. The server sends many pages at once.

import { address, ask, go, load, space } from "./api.js";
import { count, empty, field, form, h, pager, remarks, table } from "./dom.js";
import { confidence, valueAt, whyAnswer } from "./facts.js";

const PAGE = 50,
  WINDOW = 1000;

export function showQuery({ goal = "", valid_at = "", known_at = "" }, signal) {
  const result = h("div.result"),
    times = { valid_at, known_at };
  const examples = space.relations
    .filter((each) => each.rows && (!each.builtin || each.name === "current"))
    .slice(0, 8);
  let answer = null;

  const turn = (start) =>
    load(
      result,
      signal,
      async () => {
        if (!answer || start < answer.offset || start >= answer.offset + answer.rows.length) {
          answer = await ask("query", { goal, ...times, offset: start - (start % WINDOW) }, signal);
        }
        return [remarks(answer.remarks), answer.total ? page(start) : none()];
      },
      goal,
    );

  const none = () =>
    empty(
      "No answers",
      'Nothing satisfies this goal. Letter case matters, and 1 is not "1". ',
      !answer.columns.length && whyAnswer(goal, [], [], times, "why not"),
    );

  function page(start) {
    const { columns, places, rows, offset, total, epoch } = answer;
    const line = ({ row, confidence: level }) =>
      h(
        "tr",
        columns.length ? row.map((each, at) => h("td", valueAt(each, places[at]))) : h("td", "true"),
        h("td.fit", confidence(level)),
        h("td.fit.action", whyAnswer(goal, columns, row, times)),
      );
    return [
      h(
        "div.bar",
        h(
          "span",
          `${count(total, "answer")} at epoch ${epoch} · `,
          h("a", { href: address({ view: "feed", goal }) }, "follow live"),
        ),
        pager(start, PAGE, total, turn),
      ),
      table(
        [...(columns.length ? columns : ["Answer"]), "Confidence", ""],
        rows.slice(start - offset, start - offset + PAGE).map(line),
      ),
    ];
  }

  const box = field("goal", "Goal", goal, space.memory ? 'current("Alice", works_at, Where)' : "path(1, Y), Y > 2");
  box.classList.toggle("first", !goal);
  if (goal) turn(0);
  return [
    h("h1", "Query"),
    form(
      (fields) =>
        go({ view: "query", goal: fields.goal, valid_at: fields.valid_at || null, known_at: fields.known_at || null }),
      box,
      field("valid_at", "Valid at", valid_at, "now"),
      field("known_at", "Known at", known_at, "now"),
      h("button.primary", "Run"),
    ),
    goal
      ? result
      : empty(
          "Ask a goal",
          "Times are Unix seconds, or such as 2024-06-01T09:00 in UTC.",
          h(
            "span.chips",
            examples.map((each) => h("a.chip", { href: address({ view: "query", goal: each.goal }) }, each.goal)),
          ),
        ),
  ];
}
