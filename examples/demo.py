"""Two agents write to a daemon, and a subscriber sees what follows from their facts, and what no longer does."""

import multiprocessing
import subprocess
import sys
import tempfile

import lemmalog

RULES = """
reaches(A, B) :- depends_on(A, B).
reaches(A, C) :- reaches(A, B), depends_on(B, C).
at_risk(Service, Flaw) :- reaches(Service, Library), vulnerable(Library, Flaw), !patched(Library, Flaw).
"""

STEPS = [
    (
        "mapper",
        "maps the dependencies",
        [("depends_on", ("shop", "billing"), +1), ("depends_on", ("billing", "libpay"), +1, 0.9)],
    ),
    ("scanner", "finds a flaw in libpay", [("vulnerable", ("libpay", "overflow"), +1, 0.8)]),
    ("mapper", "was wrong: the shop does not use billing", [("depends_on", ("shop", "billing"), -1)]),
    ("scanner", "sees the flaw patched", [("patched", ("libpay", "overflow"), +1)]),
]


def agent(name, address, orders):
    """An agent process: applies each transaction that it is given, and answers with the epoch."""
    with lemmalog.connect(address, space="demo", agent=name) as mem:
        for changes in iter(orders.recv, None):
            orders.send(mem.apply(changes).epoch)


def show(address):
    context = multiprocessing.get_context("spawn")
    with lemmalog.connect(address, space="demo", timeout=30) as mem, mem.subscribe("at_risk(Service, Flaw)") as feed:
        mem.install(RULES)
        next(feed)  # the snapshot, which is empty
        pipes, agents = {}, []
        for name in ("mapper", "scanner"):
            pipes[name], orders = context.Pipe()
            agents.append(context.Process(target=agent, args=(name, address, orders), daemon=True))
            agents[-1].start()
            orders.close()
        for name, story, changes in STEPS:
            pipes[name].send(changes)
            print(f"epoch {pipes[name].recv()}: the {name} {story}")
            update = feed.poll(timeout=0)
            for event in update.events if update else ():
                print(f"    {type(event).__name__:<9} {event.relation}{event.row} with confidence {event.confidence}")
        for pipe, process in zip(pipes.values(), agents, strict=True):
            pipe.send(None)
            process.join()


def main():
    with tempfile.TemporaryDirectory() as folder:
        address = f"ipc://{folder}/demo"
        options = ["--listen", address, "--workers", "1", "--log-level", "warning"]
        with subprocess.Popen([sys.executable, "-P", "-m", "lemmalog", "serve", *options]) as daemon:
            try:
                show(address)
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main()
