"""One page's subscription, boiled down to messages of a bounded size.

A message has the digests of the last few updates, and counts the others.
"""

import time
from collections import deque
from itertools import islice
from typing import Any

from lemmalog.client.blocking import Client
from lemmalog.client.common import Closing
from lemmalog.language.parser import parse_goal
from lemmalog.ui.digests import Digests
from lemmalog.ui.overview import relations
from lemmalog.ui.spelling import read_count

_MOST_UPDATES, _MOST_RELATIONS = 25, 500
_LARGEST_SNAPSHOT = 20_000
_QUIET_SECONDS, _GATHER_SECONDS = 0.5, 0.15


class Tail(Closing):
    """Follows a goal or, without one, `current` and the user's stored relations, those that come later too."""

    def __init__(self, client: Client, goal: str = "", since: str = "") -> None:
        self._client, self._goal = client, goal
        self._since = read_count(since) if since else None
        self._subscription: Digests | None = None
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
            updates.append(update)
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

    def _poll(self, seconds: float) -> dict[str, Any] | None:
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
        self._subscription = Digests(self._client, goals, self._since) if goals else None
