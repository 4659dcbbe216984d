"""A durable daemon with two workers: one space on two shards beside one, and two busy spaces beside one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain

import drivers
import zmq
from cases import prepare
from harness import median_seconds, medians, seconds, serving
from report import Target, Time, comparison, figure

from lemmalog import keys
from lemmalog.names import whole
from lemmalog.workers.network import Network, connect, new_socket

UPDATES = 300


def measure(daemon, case, shards):
    """Seconds for the load and for a mean update, the status after the load, and the sizes of the derived relations."""
    with daemon.connect("timed", bare=not case.observed, shards=shards) as mem:
        loading, updates = drivers.usual_plan(mem, case)
        load = seconds(lambda: [call() for call in loading])
        status = mem.status()
        update = seconds(lambda: [call() for call in updates[:UPDATES]]) / UPDATES
        counts = {name: mem.count(whole(name, arity)) for name, arity in case.outputs().items()}
        mem.drop_space("timed")
    return (load, update), status, counts


def sharded(daemon, case, settings):
    turns = [[measure(daemon, case, shards) for shards in (1, 2)] for _ in range(settings.rounds)]
    assert all(one[2] == two[2] for one, two in turns), "the shards disagree"
    load, update, two_load, two_update = medians((*one[0], *two[0]) for one, two in turns)
    plain, status = (each[1] for each in turns[-1])
    parts = status["shards"]
    speed, share = load / two_load, max(part["rows"] for part in parts) / plain["rows"]
    if case.name == "closure":
        speed = Target("Closure load on two shards", speed, 1.5, at_least=True)
        share = Target("Largest shard of the closure, in percent", 100 * share, 60, "{}%")
    else:
        speed, share = figure(speed), f"{figure(100 * share)}%"
    return {
        "Workload": case.name,
        "Rows": f"{plain['rows']:,}",
        "Load on one shard": Time(load),
        "Speed on two": speed,
        "Rows on the larger shard": share,
        "Bytes held per row": figure(status["memory_bytes"] / plain["rows"]),
        "Bytes sent per row": figure(sum(part["sent_bytes"] for part in parts) / plain["rows"]),
        "Mean update on one": Time(update),
        "Its time on two": figure(two_update / update),
    }


def small_requests(daemon, settings):
    def times(shards):
        with daemon.connect("small", shards=shards) as mem:
            mem.install("busy(P) :- owner(T, P), open(T).")
            mem.load("open", [(task,) for task in range(1000)])
            commit = median_seconds(lambda task: mem.apply([("owner", (task, task + 1), +1)]), range(1000))
            query = median_seconds(lambda task: mem.query("owner(T, P)", {"T": task}), range(1000))
            mem.drop_space("small")
        return commit, query

    commit, query, two_commit, two_query = medians((*times(1), *times(2)) for _ in range(settings.rounds))
    yield comparison(
        "Single-fact commit through one rule, on two shards", f"one shard, {Time(commit)}", two_commit / commit
    )
    yield comparison("Point query on two shards", f"one shard, {Time(query)}", two_query / query)


def busy_spaces(daemon, settings):
    """Each has a thread that commits the closure's updates, so many to a transaction, and then takes them back."""
    case = prepare(settings, "closure", settings.size)
    forth = list(chain.from_iterable(case.updates))
    changes = forth + [(name, row, -weight) for name, row, weight in reversed(forth)]
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        spaces = [stack.enter_context(daemon.connect(name)) for name in ("first", "second")]
        for mem in spaces:
            for call in drivers.usual_plan(mem, case)[0]:
                call()

        def rate(busy, size):
            def work(mem):
                for start in range(0, len(changes), size):
                    mem.apply(changes[start : start + size])

            return len(busy) * len(changes) / seconds(lambda: list(pool.map(work, busy)))

        for size, bound in ((20, 1.6), (1, None)):
            one, two = medians((rate(spaces[:1], size), rate(spaces, size)) for _ in range(settings.rounds))
            label = f"Throughput of two busy spaces, {size} change{'s' * (size > 1)} to a commit"
            yield comparison(label, f"one space, {one / size:,.0f} commits a second", two / one, bound, at_least=True)


def encrypted_link(settings):
    """Both ends are in this process, with a thread of ZeroMQ each, as two workers have."""
    key, parcel, parcels = keys.new_pair(), bytes(1 << 20), max(settings.sized(300), 1)
    near, far = (Network(("127.0.0.1", keys.new_pair())) for _ in range(2))
    far.admit(key.public)
    (inbox, door), outbox = far.listen(), new_socket(near.context, zmq.DEALER)
    connect(outbox, door, key)

    def cross(_):
        for _ in range(parcels):
            outbox.send(parcel)
        for _ in range(parcels):
            inbox.recv()

    rate = parcels * len(parcel) / 1e6 / median_seconds(cross, range(settings.rounds))
    far.authenticator.stop()
    for network in (near, far):
        network.context.destroy()
    yield {"Link": "CURVE over loopback, parcels of 1 MiB", "MB a second": figure(rate)}


def rows(settings):
    with serving("--workers", "2") as daemon:
        for name in settings.workloads:
            yield sharded(daemon, prepare(settings, name, settings.size), settings)
        yield from small_requests(daemon, settings)
        yield from busy_spaces(daemon, settings)
    yield from encrypted_link(settings)
