"""Churn a constant set of facts through the daemon, with ever-new symbols, and print its memory and disk as it goes."""

import argparse
import tempfile

from harness import Daemon, megabytes

RULES = """
    holder(V, K) :- state(K, _, V).
    size(G, count(K), max(V)) :- state(K, G, V).
    above(K, P) :- parent(K, P).
    above(K, G) :- above(K, P), parent(P, G).
    inherits(K, V) :- above(K, P), state(P, _, V), P > 1000.
"""
LIVE = 100_000
PER_COMMIT = 50


def state(number):
    return "state", (number % LIVE, f"group {number // 1000}", f"value {number}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=10_000_000, help="each replaces one fact")
    total = parser.parse_args().updates
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon, daemon.connect() as mem:
        mem.install(RULES)
        mem.load("parent", [(key, key // 10) for key in range(1, LIVE)])
        mem.load("state", [state(number)[1] for number in range(LIVE)])
        feed, worker = mem.subscribe("size(G, N, V)"), mem.overview()["workers"][0]["pid"]
        print("| Updates | Peak MB: worker | Gateway | Disk |\n" + "|---" * 4 + "|")
        peaks = [0, 0, 0]
        for done in range(PER_COMMIT, total + 1, PER_COMMIT):
            numbers = range(done - PER_COMMIT, done)
            mem.apply(
                [(*state(number), -1) for number in numbers] + [(*state(number + LIVE), +1) for number in numbers]
            )
            if done % 5000 == 0:
                list(iter(lambda: feed.poll(0), None))
                disk = sum(path.stat().st_size for path in daemon.data.iterdir()) / 2**20
                peaks = list(
                    map(max, peaks, (megabytes("VmRSS", worker), megabytes("VmRSS", daemon.process.pid), disk))
                )
            if done % (total // 10) == 0:
                print(f"| {done:,} |", " | ".join(f"{peak:.0f}" for peak in peaks), "|", flush=True)
                peaks = [0, 0, 0]
        assert set(mem.query("state(K, G, V)")) == {state(number)[1] for number in range(total, total + LIVE)}


if __name__ == "__main__":
    main()
