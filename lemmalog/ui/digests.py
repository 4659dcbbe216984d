"""A subscription that keeps a sample of each update and counts the rest, so that its memory is bounded.

`Client.subscribe` puts each update together in full, however large. This folds its pages one by one instead.
"""

from collections import Counter, deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

from lemmalog.client.blocking import Client
from lemmalog.client.common import Closing
from lemmalog.client.feed import Feed
from lemmalog.client.requests import Call
from lemmalog.results import Added, Cleared, Event, Retracted
from lemmalog.ui.spelling import write_row

_MOST_EVENTS = 40
_PATIENCE_SECONDS = 2


class Digest:
    """Of one update. A run is the events of one kind for one goal."""

    def __init__(self) -> None:
        self._counts: Counter[type] = Counter()
        self._cleared: list[str] = []
        self._runs: dict[tuple[type, str], list[Added | Retracted]] = {}

    def add(self, events: Iterable[Event]) -> None:
        for (kind, goal), group in groupby(events, lambda event: (type(event), event.goal)):
            run: list[Any] = list(group)
            self._counts[kind] += len(run)
            if kind is Cleared:
                self._cleared.append(run[0].relation)
            else:
                kept = self._runs.setdefault((kind, goal), [])
                kept += run[: _MOST_EVENTS - len(kept)]

    def finish(self, epoch: int, goals: int) -> dict[str, Any]:
        """The sample takes from each run in turn, so that a large change hides no small one."""
        runs = list(self._runs.values())
        turns = (at for turn in range(_MOST_EVENTS) for at, run in enumerate(runs) if turn < len(run))
        shares = Counter(islice(turns, _MOST_EVENTS))
        snapshot = len(self._cleared) == goals
        return {
            "epoch": str(epoch),
            "snapshot": snapshot,
            "cleared": [] if snapshot else self._cleared,
            "added": self._counts[Added],
            "retracted": self._counts[Retracted],
            "events": [_line(event) for at, run in enumerate(runs) for event in run[: shares[at]]],
        }


class _Folding(Feed):
    """For each update that it returns, which is empty, there is a digest in `digests`."""

    def __init__(self, client: Client, goals: list[str], since: int | None) -> None:
        super().__init__(client._calls._request, _PATIENCE_SECONDS, goals, None, since)
        self.digests: deque[dict[str, Any]] = deque()

    def open(self) -> Call[None]:
        yield from super().open()
        self._digest = Digest()

    def _receive(self, page: Any) -> None:
        super()._receive(page)
        for update in self._ready:  # all new: a feed asks for a page only when it has no update
            self._digest.add(update.events)
            self.digests.append(self._digest.finish(update.epoch, len(self._goals)))
            self._digest, update.events = Digest(), []
        self._digest.add(self._partial)
        self._partial = []


class Digests(Closing):
    def __init__(self, client: Client, goals: list[str], since: int | None) -> None:
        self._client, self._feed = client, _Folding(client, goals, since)
        client._drive(self._feed.open())
        client._calls._feeds.append(self._feed)  # so that closing the client releases it
        self.warnings = self._feed.warnings

    def poll(self, timeout: float) -> dict[str, Any] | None:
        return self._feed.digests.popleft() if self._client._drive(self._feed.poll(timeout)) else None

    def close(self) -> None:
        self._client._drive(self._feed.close())
        with suppress(ValueError):
            self._client._calls._feeds.remove(self._feed)


def _line(event: Added | Retracted) -> dict[str, Any]:
    added = isinstance(event, Added)
    return {"added": added, "relation": event.relation, "row": write_row(event.row), "confidence": event.confidence}
