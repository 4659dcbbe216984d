// Builds elements. A child that is not an element becomes a text node: nothing on this page is parsed as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replaces the children. Arrays are flattened, and what is false or missing is left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** `h("a.big", {href}, "text")`; the attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const element = fill(document.createElement(tag), attributes, children);
  element.classList.add(...classes.filter(Boolean));
  return element;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text);
export const duration = (s) => (s >= 1 ? `${s.toFixed(2)} s` : `${(s * 1e3).toFixed(s >= 0.01 ? 0 : 2)} ms`);
export const bytes = (n) => (n >= 1e6 ? `${(n / 1e6).toFixed(1)} MB` : `${(n / 1e3).toFixed(1)} kB`);

export function time(seconds) {
  const date = new Date(seconds * 1000);
  return isNaN(date)
    ? String(seconds)
    : date
        .toISOString()
        .replace(/(:00)?\.000Z/, "")
        .replace("T", " ");
}

export const empty = (title, ...hint) => h("div.empty", h("strong", title), h("p", hint));
export const remarks = (lines = []) => lines.map((line) => h("p.notice", line));
export const section = (title, ...content) => h("section", h("h2", title), content);
export const table = (heads, rows) =>
  h(
    "div.card.scroll",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          heads.map((head) => h("th", head)),
        ),
      ),
      h("tbody", rows),
    ),
  );

/** An error with its fix and, given the text that was refused, a mark under the place. */
export function problem(error, source) {
  const line = error.column && source?.split("\n")[(error.line ?? 1) - 1];
  return h(
    "div.problem",
    { role: "alert" },
    h("strong", error.cause ?? String(error)),
    line ? h("pre", `${line}\n${" ".repeat(error.column - 1)}^`) : null,
    error.fix && h("p", `Fix: ${error.fix}.`),
  );
}

export const field = (name, label, value, placeholder = "") =>
  h(
    `label.${name}`,
    h("span", label),
    h("input", { name, value, placeholder, autocomplete: "off", spellcheck: "false" }),
  );

/** Calls `submit` with the trimmed fields, by name. */
export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].map(([name, text]) => [name, text.trim()])));
  };
  return h("form", { onsubmit }, children);
}

export function pager(start, size, total, turn) {
  const button = (label, to, enabled) => h("button", { disabled: !enabled, onclick: () => turn(to) }, label);
  const last = Math.floor((total - 1) / size) * size;
  return (
    total > size &&
    h(
      "div.pager",
      h("span", `${number(start + 1)}–${number(Math.min(start + size, total))} of ${number(total)}`),
      button("First", 0, start > 0),
      button("Previous", Math.max(0, start - size), start > 0),
      button("Next", start + size, start < last),
      button("Last", last, start < last),
    )
  );
}
