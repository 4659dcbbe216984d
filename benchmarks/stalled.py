"""The same million events, ten to a commit, go into two spaces in turn. One has a subscriber that stops reading."""

from harness import seconds, serving
from report import Time, comparison

import lemmalog


def rows(settings):
    total = settings.sized(500_000)
    with serving() as daemon, daemon.connect("watched") as watched, daemon.connect("free") as free:
        feed, times = watched.subscribe("q(X)"), {watched: 0.0, free: 0.0}
        feed.poll()
        for mem in times:
            mem.install("q(X) :- p(X).")
        for start in range(0, total, 1000):
            steps = [
                [("p", (at + n,), weight) for n in range(5) for weight, at in ((1, x), (-1, x - 1000))]
                for x in range(start, start + 1000, 5)
            ]
            for mem in times:
                times[mem] += seconds(lambda mem=mem, steps=steps: list(map(mem.apply, steps)))
        replica = set()
        for event in (event for update in iter(lambda: feed.poll(0), None) for event in update.events):
            replica = set() if isinstance(event, lemmalog.Cleared) else replica ^ {event.row}
        assert replica == set(watched.query("q(X)")) == {(number,) for number in range(total - 1000, total)}
    label = "A writer's time with a stalled subscriber"
    yield comparison(label, f"without, {Time(times[free])}", times[watched] / times[free], 1.2)
