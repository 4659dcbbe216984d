// A client of Lemmalog's wire protocol (protocol/SPEC.md), for ipc:// addresses.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { decode, encode } from "@msgpack/msgpack";
import { Dealer } from "zeromq";

const VERSION = 1;
const KINDS = ["cleared", "retracted", "added"];
const POLL_SECONDS = 2;
const REPLY_MILLISECONDS = 5000;
const TRIES = 3;

// Values have 64 bits, and a JavaScript number has 53: larger integers are BigInts.
const WIDE = { useBigInt64: true };

function narrow(value) {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (Array.isArray(value)) return value.map(narrow);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, narrow(each)]));
}

// With `useBigInt64`, the encoder would send a whole number beyond 32 bits as a float.
function widen(value) {
  if (Number.isSafeInteger(value) && Math.abs(value) >= 2 ** 31) return BigInt(value);
  if (Array.isArray(value)) return value.map(widen);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, widen(each)]));
}

export class Refusal extends Error {
  constructor({ type, cause, fix }) {
    super(`${cause}. Fix: ${fix}.`);
    this.name = type;
  }
}

// It has one request under way at a time. To write while a poll waits, use two.
export class Client {
  #socket = new Dealer({ linger: 0, receiveTimeout: REPLY_MILLISECONDS });
  #identity = randomBytes(16);
  #space;
  #requests = 0;
  #writes = 0;

  constructor(address, space) {
    this.#space = space;
    this.#socket.connect(address);
  }

  close() {
    this.#socket.close();
  }

  // For reads, and through `write` for writes: the request is sent again if the daemon is away.
  async call(operation, body = {}) {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#exchange(operation, body);
      } catch (error) {
        if (error.name !== "UnavailableError" || tries === TRIES) throw error;
        await sleep(500 * tries);
      }
    }
  }

  // The ticket makes the space apply a write once, however often it is sent.
  write(operation, body) {
    const number = ++this.#writes;
    return this.call(operation, { ...body, ticket: [this.#identity, number, number] });
  }

  // Yields {epoch, events}: a snapshot, and then each epoch that changes the answers.
  async *subscribe(...goals) {
    let since, instance;
    for (;;) {
      const opened = await this.call("subscribe", { goals, since, instance });
      const { subscription } = opened;
      instance = opened.instance;
      try {
        for (let page = 0, events = []; ; ) {
          const reply = await this.call("poll", { subscription, page, wait: POLL_SECONDS });
          if (reply === null) break; // expired, or lost in a restart
          if (!Array.isArray(reply)) {
            if (events.length === 0 && since !== undefined) since = reply;
            continue;
          }
          if (reply.length > 0) page++;
          for (const [epoch, runs, complete] of reply) {
            events = events.concat(runs.flatMap((run) => toEvents(run, goals)));
            if (!complete) continue;
            yield { epoch, events };
            [since, events] = [epoch, []];
          }
        }
      } finally {
        await this.#exchange("release", { handle: subscription }).catch(() => {}); // it would expire anyway
      }
    }
  }

  async #exchange(operation, body) {
    const id = ++this.#requests;
    await this.#socket.send([encode([VERSION, id, this.#space, operation]), encode(widen(body), WIDE)]);
    for (;;) {
      const frames = await this.#socket.receive().catch((error) => {
        if (error.code !== "EAGAIN") throw error;
        throw new Refusal({ type: "UnavailableError", cause: "no daemon answers", fix: "run `lemmalog serve`" });
      });
      const [[, answered, ok], result] = frames.map((frame) => narrow(decode(frame, WIDE)));
      if (answered !== id && answered !== 0) continue; // a late reply to a request that was given up
      if (!ok) throw new Refusal(result);
      return result;
    }
  }
}

function toEvents([code, position, rows, confidences], goals) {
  const [kind, goal] = [KINDS[code], goals[position]];
  if (kind === "cleared") return [{ kind, goal }];
  return rows.map((row, at) => ({ kind, goal, row, confidence: confidences?.[at] ?? 1 }));
}
