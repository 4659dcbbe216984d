"""Three agents investigate an outage through one daemon. One finding is wrong, and takes its conclusions with it."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack

import lemmalog

RULES = """
multivalued(deployed). multivalued(shows).

direct: reaches(A, B) :- current(A, depends_on, B).
indirect: reaches(A, C) :- reaches(A, B), current(B, depends_on, C).

suspicion: suspect(Incident, Change) :-
    current(Incident, affects, Service), reaches(Service, Part),
    current(Part, shows, errors), current(Part, deployed, Change), !current(Change, status, cleared).
advice: roll_back(Change) :- suspect(_, Change).
"""


def report(feed):
    while update := feed.poll(timeout=0):
        for event in update.events:
            print(f"    {type(event).__name__:<9} {event.relation}{event.row} with confidence {event.confidence}")


def investigate(lead, mapper, watcher):
    lead.install(RULES)
    feed = lead.subscribe("suspect(Incident, Change)", "roll_back(Change)")
    next(feed)  # the snapshot, which is empty
    lead.observe("outage 7 --affects[1]--> checkout")

    print("The mapper reads the service catalogue.")
    mapper.observe("""
        checkout --depends_on[1]--> payments
        checkout --depends_on[1]--> search
        payments --depends_on[1]--> ledger
        ledger --deployed[1]--> change 41
        search --deployed[1]--> change 42
    """)
    print("The watcher sees errors in the ledger's dashboard.")
    watcher.observe("ledger --shows[0.8]--> errors")
    report(feed)

    print("\nThe lead asks why.")
    proof = lead.why(("roll_back", ("change 41",)))
    for step in proof.steps():
        if step.relation == "observation":
            print("    {} --{}--> {}, from {}".format(*step.row[:3], *step.sources))
    doubt = lead.what_if(None, "roll_back(Change)", retract="ledger --shows--> errors")
    print(f"Without the watcher's finding, the advice would lose {doubt.lost}.")

    print("\nThe watcher had the staging dashboard open, and retracts the finding.")
    watcher.retract("ledger --shows--> errors")
    report(feed)
    attempt = lead.why_not(("suspect", ("outage 7", "change 41"))).attempts[0]
    print(f"The suspicion now fails at {attempt.failed}.")

    print("\nThe watcher looks at production.")
    watcher.observe("search --shows[0.9]--> errors")
    report(feed)
    print("On record:", [(entry.object, entry.status, entry.agent) for entry in lead.history("ledger", "shows")])


def main():
    with ExitStack() as stack:
        address = f"ipc://{stack.enter_context(tempfile.TemporaryDirectory())}/demo"
        options = ["--listen", address, "--workers", "1", "--log-level", "warning"]
        daemon = stack.enter_context(subprocess.Popen([sys.executable, "-P", "-m", "lemmalog", "serve", *options]))
        stack.callback(daemon.terminate)
        agents = (lemmalog.connect(address, "outage", name, timeout=30) for name in ("lead", "mapper", "watcher"))
        investigate(*map(stack.enter_context, agents))


if __name__ == "__main__":
    main()
