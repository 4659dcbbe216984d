"""One page's subscription, boiled down to messages of a bounded size.

An update keeps its first few events and counts the rest, and a message keeps its last few updates and counts the rest.
"""

import time
from collections import Counter, deque
from itertools import islice
from typing import Any

from lemmalog.client.blocking import Client
from lemmalog.client.common import Closing, Subscription
from lemmalog.language.parser import parse_goal
from lemmalog.results import Added, Cleared, Retracted, Update
from lemmalog.ui.overview import relations
from lemmalog.ui.spelling import read_count, write_row

_MOST_EVENTS, _MOST_UPDATES, _MOST_RELATIONS = 40, 25, 500
_LARGEST_SNAPSHOT = 20_000
_QUIET_SECONDS, _GATHER_SECONDS = 0.5, 0.15


class Tail(Closing):
    """Follows a goal or, without one, `current` and the user's stored relations, those that come later too."""

    def __init__(self, client: Client, goal: str = "", since: str = "") -> None:
        self._client, self._goal = client, goal
        self._since = read_count(since) if since else None
        self._subscription: Subscription | None = None
        self._arities: dict[str, int] = {}
        self._goals: dict[str, str] = {}
        self._opened = False

    def read(self) -> dict[str, Any]:
        """The next message. One comes at least each second, so that a page that has gone is noticed."""
        if not self._opened:
            return self._open()
        updates: deque[dict[str, Any]] = deque(maxlen=_MOST_UPDATES)
        seen, deadline = 0, time.monotonic() + _QUIET_SECONDS
        while (left := deadline - time.monotonic()) > 0 and (update := self._poll(left)):
            deadline = min(deadline, time.monotonic() + _GATHER_SECONDS)
            updates.append(_summary(update, len(self._goals) or 1))
            seen += 1
        if self._find_goals():
            self._subscribe()  # which has these epochs again, with what they did to the new relations
            return {}
        if not updates:
            return {}
        self._since = int(updates[-1]["epoch"])
        return {"updates": list(updates), "skipped": seen - len(updates), "since": str(self._since)}

    def close(self) -> None:
        if self._subscription:
            self._subscription.close()

    def _open(self) -> dict[str, Any]:
        self._opened = True
        self._find_goals()
        message: dict[str, Any] = {}
        if self._since is None:
            epoch = self._client.status()["epoch"]
            size = self._size()
            if size > _LARGEST_SNAPSHOT or not (self._goal or self._goals):
                self._since = epoch
                snapshot = {"epoch": str(epoch), "snapshot": True, "added": size, "retracted": 0, "events": []}
                message = {"updates": [snapshot], "since": str(epoch)}
        self._subscribe()
        columns = [str(term) for term in parse_goal(self._goal).head.terms] if self._goal else None
        return message | {"columns": columns, "remarks": self._subscription.warnings if self._subscription else []}

    def _size(self) -> int:
        if self._goal:
            return self._client.count(self._goal)
        return sum(each.rows or 0 for each in relations(self._client) if each.name in self._goals)

    def _poll(self, seconds: float) -> Update | None:
        if self._subscription:
            return self._subscription.poll(seconds)
        time.sleep(seconds)
        return None

    def _find_goals(self) -> bool:
        """Returns whether there are new ones. A relation that has gone stays, for its last events."""
        arities = self._client.relations()  # which also raises if the daemon is away
        if self._goal or arities == self._arities:
            return False
        self._arities, before = arities, self._goals
        stored = (each for each in relations(self._client) if each.rows is not None)
        found = {each.name: each.goal for each in stored if each.name == "current" or not each.builtin}
        goals = found | {name: goal for name, goal in before.items() if name not in found}
        self._goals = dict(islice(goals.items(), _MOST_RELATIONS))
        return self._goals != before

    def _subscribe(self) -> None:
        self.close()
        goals = [self._goal] if self._goal else list(self._goals.values())
        self._subscription = self._client.subscribe(goals, since=self._since) if goals else None


def _summary(update: Update, goals: int) -> dict[str, Any]:
    """Its sample takes from each goal and kind of event in turn, so that a large change hides no small one."""
    kinds = Counter(map(type, update.events))
    runs: dict[tuple[type, str], list[Added | Retracted]] = {}
    for event in update.events:
        if not isinstance(event, Cleared) and len(run := runs.setdefault((type(event), event.goal), [])) < _MOST_EVENTS:
            run.append(event)
    turns = sorted((turn, at) for at, run in enumerate(runs.values()) for turn in range(len(run)))[:_MOST_EVENTS]
    shares = Counter(at for _, at in turns)
    snapshot = kinds[Cleared] == goals
    return {
        "epoch": str(update.epoch),
        "snapshot": snapshot,
        "cleared": [] if snapshot else [event.relation for event in update.events if isinstance(event, Cleared)],
        "added": kinds[Added],
        "retracted": kinds[Retracted],
        "events": [
            {
                "added": isinstance(event, Added),
                "relation": event.relation,
                "row": write_row(event.row),
                "confidence": event.confidence,
            }
            for at, run in enumerate(runs.values())
            for event in run[: shares[at]]
        ],
    }
