"""The Node.js example, which knows the daemon only from the wire specification."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parent.parent / "examples/node"

pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (EXAMPLE / "node_modules").is_dir()),
    reason="needs node, and `npm install` in examples/node",
)

FOLLOWER = """
import { Client } from "./client.js";
const client = new Client(process.argv[1], "followed");
let updates = 0;
for await (const { events } of client.subscribe("n(X)")) {
  console.log(JSON.stringify([events.length, events.at(-1).kind]));
  if (++updates === 2) break;
}
client.close();
"""


def example(*arguments):
    return subprocess.run(["node", "example.js", *arguments], cwd=EXAMPLE, capture_output=True, text=True, timeout=60)


def test_it_writes_and_subscribes_and_can_run_again(daemon):
    for _ in range(2):
        result = example(daemon.address, "node")
        assert (result.returncode, result.stderr) == (0, "")
        updates = [sorted(map(str.strip, each.splitlines()[1:])) for each in result.stdout.split("epoch")[1:]]
        assert updates == [
            ["cleared"],
            ["added b [1.00]", "added c [0.80]"],
            ["added 9223372036854775807 [1.00]", "retracted c [0.80]"],
        ]
    with daemon.connect("node") as mem:
        assert (mem.batches(), mem.query("arc(X, Y)"), mem.status()["subscriptions"]) == ([], [], 0)


def test_a_refusal_has_its_type_and_fix(daemon):
    with daemon.connect("node-refused") as mem:
        mem.load("arc", [(1, 2, 3)])
    result = example(daemon.address, "node-refused")
    assert result.returncode == 1
    assert result.stderr.startswith("RuleError: ")
    assert "Fix: " in result.stderr


def test_a_feed_joins_pieces_and_outlives_a_restart(start_daemon):
    daemon = start_daemon("--workers", "1")
    with daemon.connect("followed") as mem:
        mem.load("n", [(f"{n:0100}",) for n in range(30_000)])
        command = ["node", "--input-type=module", "-e", FOLLOWER, daemon.address]
        with subprocess.Popen(command, cwd=EXAMPLE, stdout=subprocess.PIPE, text=True) as node:
            try:
                assert json.loads(node.stdout.readline()) == [30_001, "added"]
                daemon.stop()
                daemon.start()
                mem.apply([("n", (f"{0:0100}",), -1)])
                assert json.loads(node.stdout.readline()) == [1, "retracted"]
                assert node.wait(30) == 0
            finally:
                node.kill()
