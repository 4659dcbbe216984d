// The operator graph in layers, from inputs down; the plans of the node that is chosen; and the installed rules.

import { ask, load } from "./api.js";
import { bytes, clip, count, duration, empty, h, number, put, section, svg, table } from "./dom.js";
import { dedent } from "./facts.js";

const WIDTH = 176,
  HEIGHT = 62,
  ACROSS = 196,
  DOWN = 100,
  WIDEST = 4;

export function showOperators(_, signal) {
  const result = h("div.result");
  let all = false,
    chosen = null;

  function draw({ nodes, total, batches }) {
    const own = nodes.filter((node) => !node.builtin),
      read = new Set(own.flatMap((node) => node.reads));
    const visible = nodes.filter((node, at) => all || !own.length || !node.builtin || read.has(at));
    const details = h("div");
    function choose(node) {
      chosen = node.label;
      for (const part of picture.querySelectorAll(".node, .wire"))
        part.classList.toggle("chosen", part.nodes.includes(node));
      put(details, plans(node));
    }
    const picture = visible.length
      ? graph(nodes, visible, choose)
      : empty("No operators yet", "Install rules, or write facts.");
    if (visible.length)
      choose(
        visible.find((node) => node.label === chosen) ??
          (own.length ? own : visible).reduce((a, b) => (b.seconds > a.seconds ? b : a)),
      );
    return [
      total > nodes.length && h("p.notice", `These are the first ${nodes.length} of ${count(total, "operator")}.`),
      picture,
      details,
      batches.length > 0 &&
        section(
          "Installed rules",
          batches.map(({ id, lazy, text, length }) =>
            h(
              "article.card",
              h("h3", id, lazy && h("span.tag", "lazy")),
              h("pre.rule", dedent(text), length > text.length && "…"),
            ),
          ),
        ),
    ];
  }

  const refresh = () => load(result, signal, async () => draw(await ask("operators", {}, signal)));
  const onchange = (event) => ((all = event.target.checked), refresh());
  refresh();
  return [
    h("h1", "Operators"),
    h(
      "div.bar",
      h("span", "Times are totals since each rule was installed."),
      h(
        "span",
        h("label.check", h("input", { type: "checkbox", onchange }), " All built-in rules"),
        h("button", { onclick: refresh }, "Refresh"),
      ),
    ),
    result,
  ];
}

/** Each node is one layer under the lowest that it reads, and near those. Inputs sink to just above their readers. */
function layout(visible, inputs) {
  const depth = new Map(),
    spots = new Map(),
    depths = [];
  for (const node of visible) depth.set(node, Math.max(-1, ...inputs(node).map((each) => depth.get(each))) + 1);
  for (const node of visible.toReversed()) {
    const readers = visible.filter((each) => inputs(each).includes(node));
    if (readers.length) depth.set(node, Math.min(...readers.map((each) => depth.get(each))) - 1);
    (depths[depth.get(node)] ??= []).unshift(node);
  }
  const fold = (layer) => (layer.length ? [...fold(layer.slice(WIDEST)), layer.slice(0, WIDEST)] : []);
  const layers = depths.flatMap(fold);
  const widest = Math.max(...layers.map((layer) => layer.length));
  const pull = (node) =>
    inputs(node).reduce((sum, each, _, { length }) => sum + spots.get(each).x / length, 0) || widest * ACROSS;
  layers.forEach((layer, row) =>
    layer
      .sort((a, b) => pull(a) - pull(b))
      .forEach((node, column) =>
        spots.set(node, { x: (column + (widest - layer.length) / 2) * ACROSS + 70, y: row * DOWN + 16 }),
      ),
  );
  return { spots, width: widest * ACROSS + 120, height: (layers.length - 1) * DOWN + HEIGHT + 32 };
}

function graph(nodes, visible, choose) {
  const sources = new Map(
    visible.map((node) => [node, node.reads.map((at) => nodes[at]).filter((each) => visible.includes(each))]),
  );
  const { spots, width, height } = layout(visible, (node) => sources.get(node));
  const slowest = Math.max(...visible.map((node) => node.seconds)) || 1;
  function wire(from, to) {
    const a = spots.get(from),
      b = spots.get(to),
      [x, y, toX, toY] = [a.x + WIDTH / 2, a.y + HEIGHT, b.x + WIDTH / 2, b.y];
    // A wire that skips layers goes around the nodes between.
    const bow = toY - y > DOWN && Math.abs(toX - x) < WIDTH ? WIDTH * (x > width / 2 ? 0.9 : -0.9) : 0;
    const curve = `M${x} ${y}C${x + bow} ${y + 24} ${toX + bow} ${toY - 30} ${toX} ${toY - 6}`;
    return [
      Object.assign(svg("path", { class: "wire", d: curve }), { nodes: [from, to] }),
      svg("path", { class: "tip", d: `M${toX} ${toY}l-4 -7h8z` }),
    ];
  }
  function box(node) {
    const { x, y } = spots.get(node),
      onclick = () => choose(node),
      onkeydown = (event) => event.key === "Enter" && onclick();
    const attributes = {
      class: node.builtin ? "node builtin" : "node",
      transform: `translate(${x} ${y})`,
      tabindex: 0,
      role: "button",
    };
    return Object.assign(
      svg(
        "g",
        { ...attributes, onclick, onkeydown },
        svg("title", {}, node.label),
        svg("rect", { width: WIDTH, height: HEIGHT, rx: 8 }),
        svg("text", { x: 10, y: 19, class: "name" }, clip(node.title, 19)),
        svg("text", { x: 10, y: 35, class: "dim" }, node.kind === "Fixpoint" ? "Fixpoint ↻" : node.kind),
        svg("text", { x: 10, y: 50, class: "dim" }, `${count(node.rows, "row")} · ${duration(node.seconds)}`),
        svg("rect", {
          class: "heat",
          x: 10,
          y: 55,
          height: 3,
          rx: 1.5,
          width: ((WIDTH - 20) * node.seconds) / slowest,
        }),
      ),
      { nodes: [node] },
    );
  }
  return h(
    "div.card.scroll",
    svg(
      "svg",
      { width, height, class: "graph" },
      visible.map((node) => sources.get(node).map((each) => wire(each, node))),
      visible.map(box),
    ),
  );
}

function plans(node) {
  const rows = (operator, depth) => [
    h(
      "tr",
      h(
        "td",
        { style: { paddingLeft: `${12 + depth * 18}px` } },
        h("b", operator.kind),
        " ",
        h("code", operator.label),
      ),
      [number(operator.rows_in), number(operator.rows_out), duration(operator.seconds)].map((text) =>
        h("td.fit.figure", text),
      ),
    ),
    operator.inputs.map((each) => rows(each, depth + 1)),
  ];
  const indexes = node.indexes.map((columns) => `[${columns.join(", ")}]`).join(", ");
  return section(
    "Plans",
    h(
      "p.dim",
      `${node.title} has ${count(node.rows, "row")} in ${bytes(node.bytes)}${indexes && `, indexed by ${indexes}`}.`,
    ),
    table(["Operator", "Rows in", "Rows out", "Time"], rows(node, 0)),
  );
}
