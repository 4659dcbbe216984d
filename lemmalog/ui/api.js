// Talks to the server, and keeps the page's place in the fragment of its address.

import { h, problem, put } from "./dom.js";

/** The latest overview. */
export const space = { relations: [] };

/** Moves a token out of the address, so that it is in no link that is copied, and keeps it for other tabs. */
export function takeToken() {
  const { token, ...rest } = place();
  if (token === undefined) return false;
  localStorage.setItem("token", token.replace(/[^\w-]/g, ""));
  history.replaceState(null, "", address(rest));
  return true;
}

const encode = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null));
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const address = (fields) => `#${encode(fields)}`;

/** The fields of the proof panel, which lies over any view. */
export const PROOF = ["why", "bind", "why_valid_at", "why_known_at"];
export const withProof = (fields) => ({ ...place(), ...Object.fromEntries(PROOF.map((name) => [name, fields[name]])) });

/** Going to where the page is asks again. */
export function go(fields) {
  const before = location.hash;
  location.hash = address(fields);
  if (location.hash === before) dispatchEvent(new Event("again"));
}

async function request(name, fields, signal) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`api/${name}?${encode(fields)}`, { headers, signal }).catch(() => {
    throw { kind: "Gone", cause: "the inspector does not answer", fix: "run `lemmalog ui`, and open its new address" };
  });
  if (response.ok) return response;
  const failed = { kind: "Error", cause: `the inspector failed (${response.status})`, fix: "see its terminal" };
  throw (await response.json().catch(() => ({}))).error ?? failed;
}

export const ask = async (name, fields = {}, signal = null) => (await request(name, fields, signal)).json();

export async function* stream(name, fields, signal) {
  const reader = (await request(name, fields, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const message of lines.map((line) => JSON.parse(line))) {
      if (message.error) throw message.error;
      yield message;
    }
  }
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** Fills `target` with what `make` resolves to, or with its error. It tries again while the daemon is away. */
export async function load(target, signal, make, source) {
  if (!target.firstChild) put(target, h("p.loading", "Loading…"));
  target.setAttribute("aria-busy", "true");
  for (let waiting = true; waiting && !signal.aborted;) {
    let content;
    try {
      [content, waiting] = [await make(), false];
    } catch (error) {
      [content, waiting] = [problem(error, source), error.kind === "UnavailableError"];
    }
    if (!signal.aborted) put(target, content).removeAttribute("aria-busy");
    if (waiting) await pause(1);
  }
}
