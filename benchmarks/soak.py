"""Churn a constant set of facts through the daemon, with ever-new symbols, and watch its memory and disk as it goes."""

from harness import megabytes, serving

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


def rows(settings):
    total = settings.sized(10_000_000)
    with serving() as daemon, daemon.connect() as mem:
        mem.install(RULES)
        mem.load("parent", [(key, key // 10) for key in range(1, LIVE)])
        mem.load("state", [state(number)[1] for number in range(LIVE)])
        feed, worker = mem.subscribe("size(G, N, V)"), mem.overview()["workers"][0]["pid"]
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
            if done in (total // 10, total):
                label = "Later" if done == total else f"First {done:,} updates"
                yield {"Peak MB": label, **dict(zip(("Worker", "Gateway", "Disk"), map(round, peaks), strict=True))}
                peaks = [0, 0, 0]
        assert set(mem.query("state(K, G, V)")) == {state(number)[1] for number in range(total, total + LIVE)}
