// Installs a rule, writes facts, and prints what a subscriber sees. With `lemmalog serve` running:
//
//   npm install
//   node example.js [ADDRESS] [SPACE]

import { homedir } from "node:os";
import { Client, Refusal } from "./client.js";

const usual = process.env.LEMMALOG_ADDRESS || `ipc://${homedir()}/.lemmalog/daemon.sock`;
const [address = usual, space = "node-example"] = process.argv.slice(2);
const client = new Client(address, space);

async function showNext(feed) {
  const { value: update } = await feed.next();
  console.log(`epoch ${update.epoch}`);
  const lines = update.events.map(({ kind, row, confidence }) =>
    row ? `  ${kind} ${row.join(", ")} [${confidence.toFixed(2)}]` : `  ${kind}`,
  );
  console.log(lines.join("\n"));
}

async function main() {
  await client.call("open", { bare: true });
  const rules = "path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z).";
  const batch = await client.write("install", { text: rules });
  const apply = (...changes) => client.write("apply", { agent: "node", changes });

  const feed = client.subscribe("path(a, To)");
  await showNext(feed); // the snapshot

  await apply(["arc", ["a", "b"], 1], ["arc", ["b", "c"], 1, 0.8]);
  await showNext(feed);

  await apply(["arc", ["b", "c"], -1], ["arc", ["b", 2n ** 63n - 1n], 1]);
  await showNext(feed);
  await feed.return();

  // Leave the space as it was found.
  await apply(["arc", ["a", "b"], -1], ["arc", ["b", 2n ** 63n - 1n], -1]);
  await client.write("uninstall", { batch: batch.id });
}

try {
  await main();
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  console.error(`${error.name}: ${error.message}`);
  process.exitCode = 1;
} finally {
  client.close();
}
