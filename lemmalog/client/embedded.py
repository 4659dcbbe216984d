"""A space inside the caller's process."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from lemmalog.client.common import Change, Closing, Subscription, batch_id, check_changes, closed, goal_list
from lemmalog.limits import Limits
from lemmalog.results import Answer, Batch, Commit, Event, Explanation, Update, answer, events
from lemmalog.rows import Rows
from lemmalog.space.feeds import Feed
from lemmalog.space.space import Space
from lemmalog.values import Value, check_label

Result = TypeVar("Result")


def open(
    *,
    agent: str = "agent",
    bare: bool = False,
    limits: Limits | None = None,
    progress: Callable[[int], object] | None = None,
) -> "Memory":
    """A new space in this process. During long work, `progress` is told the number of steps since its last call."""
    return Memory(Space(limits or Limits(), progress=progress), check_label(agent, "agent"))


class Memory(Closing):
    """The embedded interface. One call runs at a time, whichever thread makes it."""

    def __init__(self, space: Space, agent: str) -> None:
        self._space: Space | None = space
        self._agent = agent
        self._lock = threading.RLock()
        self._news = threading.Condition(self._lock)

    def install(self, text: str) -> Batch:
        """Install a batch of rules and facts."""
        return self._write(Space.install, text)

    def uninstall(self, batch: Batch | str) -> Commit:
        """Remove a batch, and all that only it derived."""
        return self._write(Space.uninstall, batch_id(batch))

    def load(self, relation: str, rows: Rows, source: str | None = None, confidence: float = 1.0) -> Commit:
        """Assert an iterable of rows, or a 2-D NumPy integer array."""
        return self._write(Space.load, relation, rows, self._agent if source is None else source, confidence)

    def apply(self, changes: Iterable[Change], source: str | None = None) -> Commit:
        """Assert and retract facts, in order and atomically."""
        if type(changes) is not list:
            check_changes(changes)
            changes = list(changes)  # before the transaction, since a generator may use this space
        return self._write(Space.apply, changes, source, self._agent)

    def query(self, goal: str, bind: Mapping[str, Value] | None = None) -> Answer:
        """The rows that satisfy a goal."""
        with self._lock:
            asked, rows, epoch, faults = self._open_space().query(goal, bind)
        size = rows.count
        return answer(rows.rows(0, size), rows.confidences(0, size), asked.columns, epoch, asked.warnings, faults)

    def count(self, goal: str, bind: Mapping[str, Value] | None = None) -> int:
        """The number of rows that satisfy a goal."""
        with self._lock:
            return self._open_space().count(goal, bind)

    def batches(self) -> list[Batch]:
        """The installed batches, oldest first."""
        with self._lock:
            return self._open_space().batches()

    def relations(self) -> dict[str, int]:
        """The arity of each relation that has rules or facts."""
        with self._lock:
            return self._open_space().relations()

    def explain(self) -> Explanation:
        """The operator graph, with sizes and times."""
        with self._lock:
            return self._open_space().explain()

    def subscribe(
        self, *goals: str | Sequence[str], bind: Mapping[str, Value] | None = None, since: int | None = None
    ) -> Subscription:
        """A snapshot of the goals' answers and then their changes, or only the changes after the epoch `since`."""
        texts = goal_list(goals)
        with self._lock:
            feed = self._open_space().subscriptions.open(texts, bind, since, self._news.notify_all)
        return _Subscription(self, feed, texts)

    def close(self) -> None:
        """Discard the space, and end its subscriptions."""
        with self._lock:
            if self._space:
                self._space.close()
            self._space = None
            self._news.notify_all()

    def _open_space(self) -> Space:
        if self._space is None:
            raise closed("memory")
        return self._space

    def _write(self, write: Callable[..., Result], *arguments: object) -> Result:
        with self._lock:
            space = self._open_space()
            try:
                return write(space, *arguments)
            finally:
                space.transactions.commit()


class _Subscription(Subscription):
    def __init__(self, memory: Memory, feed: Feed, goals: list[str]) -> None:
        self._memory = memory
        self._feed: Feed | None = feed
        self._goals = [(view.name, goal) for view, goal in zip(feed.views, goals, strict=True)]
        self.warnings = feed.warnings

    def poll(self, timeout: float | None = None) -> Update | None:
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        with self._memory._news:
            while True:
                space = self._memory._space
                if space is None or self._feed is None:
                    return None
                space.clock.tick()
                if entry := space.subscriptions.take(self._feed):
                    break
                if (remaining := deadline - time.monotonic()) <= 0:
                    return None
                self._memory._news.wait(min(remaining, 1 - time.time() % 1))
        happened: list[Event] = []
        for kind, goal, rows in entry.parts:
            decoded = (rows.rows(0, rows.count), rows.confidences(0, rows.count)) if rows else ([], [])
            happened += events(kind, *self._goals[goal], *decoded)
        return Update(entry.epoch, happened)

    def close(self) -> None:
        with self._memory._news:
            feed, self._feed = self._feed, None
            if feed and self._memory._space:
                self._memory._space.subscriptions.close(feed)
            self._memory._news.notify_all()
