"""A space inside the caller's process."""

import os
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from lemmalog.address import locate
from lemmalog.client.common import (
    Change,
    Closing,
    Subscription,
    batch_id,
    check_changes,
    check_seconds,
    closed,
    goal_list,
)
from lemmalog.client.recall import Embedder, Extractor, RecallCalls
from lemmalog.client.requests import Call, Request, drive
from lemmalog.dataflow.graph import Graph
from lemmalog.errors import UsageError
from lemmalog.limits import Limits
from lemmalog.memory.builtin import new_space
from lemmalog.memory.operations import perform
from lemmalog.results import Answer, Batch, Commit, Event, Explanation, Update, answer, events
from lemmalog.rows import Rows
from lemmalog.space.feeds import Feed
from lemmalog.space.readers import Viewpoint, viewpoint
from lemmalog.space.space import Reading, Space
from lemmalog.times import Time, check_clock
from lemmalog.values import Value, check_space_name

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_DURABLE: "weakref.WeakSet[Memory]" = weakref.WeakSet()
_INHERITED: list[Space] = []


def _disown() -> None:
    """In a forked child, durable memories count as closed: two processes must never append to one log."""
    for memory in _DURABLE:
        memory._space = None
        memory._release()


os.register_at_fork(after_in_child=_disown)


def open(
    folder: str | os.PathLike[str] | None = None,
    *,
    space: str = "default",
    agent: str = "agent",
    bare: bool = False,
    clock: Time | None = None,
    embedder: Embedder | str | os.PathLike[str] | None = None,
    extractor: Extractor | None = None,
    limits: Limits | None = None,
    progress: Callable[[int], object] | None = None,
) -> "Memory":
    """A space in this process: a durable one in a data folder, or else a new one in memory.

    A new space with a `clock` stays at that time until `set_clock` moves it. During long work, `progress` is told the
    number of steps since its last call.
    """
    calls, limits = _Calls(agent, embedder, extractor), limits or Limits()
    if not isinstance(limits, Limits):
        raise UsageError(f"`limits` is a {type(limits).__name__}", "pass lemmalog.Limits(...)")
    start = check_clock(clock)
    if folder is None:
        return Memory(new_space(Graph(limits), bare, start, progress=progress), calls)
    from lemmalog.storage import folder as folders  # SQLite is slow to import
    from lemmalog.storage import spaces

    name, path = check_space_name(space), locate(folder)
    with ExitStack() as stack:
        stack.callback(os.close, folders.lock(path))
        if not (stored := spaces.Folder(path)).exists(name):
            stored.create(name, bare, start, 1)
        recovered = spaces.recover(stored.open(name, limits.history, _warn), Graph(limits), _warn, progress)
        return Memory(recovered, calls, stack.pop_all().close)


def _warn(error: Exception) -> None:
    warnings.warn(str(error), stacklevel=2)


def _release(space: Space, unlock: Callable[[], object], owner: int) -> None:
    if os.getpid() == owner:
        space.close()
    else:
        _INHERITED.append(space)  # even closing its parent's database could harm it
    unlock()


class _Calls(RecallCalls):
    def _perform(self, operation: str, result: Any, **arguments: object) -> Call[Any]:
        return (yield Request("", operation, arguments))


def _direct(
    call: Callable[Concatenate[_Calls, Arguments], Call[Result]],
) -> Callable[Concatenate["Memory", Arguments], Result]:
    @wraps(call)
    def method(self: "Memory", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return drive(call(self._calls, *arguments, **keywords), self._exchange)

    return method


class Memory(Closing):
    """The embedded interface. One call runs at a time, whichever thread makes it."""

    def __init__(self, space: Space, calls: _Calls | None = None, unlock: Callable[[], object] | None = None) -> None:
        self._space: Space | None = space
        self._calls = calls or _Calls("agent", None, None)
        self._agent = self._calls._agent
        self._lock = threading.RLock()
        self._news = threading.Condition(self._lock)
        self._abandoned: list[Feed] = []
        """Of subscriptions that were let go without `close`. A finalizer can run at any time, so it only lists them."""
        self._release = weakref.finalize(self, _release, space, unlock or (lambda: None), os.getpid())
        self._release.atexit = False
        if unlock:
            _DURABLE.add(self)

    observe = _direct(_Calls.observe)
    end = _direct(_Calls.end)
    retract = _direct(_Calls.retract)
    forget = _direct(_Calls.forget)
    history = _direct(_Calls.history)
    escalations = _direct(_Calls.escalations)
    resolve = _direct(_Calls.resolve)
    set_clock = _direct(_Calls.set_clock)
    why = _direct(_Calls.why)
    evidence = _direct(_Calls.evidence)
    why_not = _direct(_Calls.why_not)
    what_if = _direct(_Calls.what_if)
    remember = _direct(_Calls.remember)
    extract = _direct(_Calls.extract)
    pending = _direct(_Calls.pending)
    context = _direct(_Calls.context)
    embed = _direct(_Calls.embed)
    similar = _direct(_Calls.similar)
    mention = _direct(_Calls.mention)
    suggest_aliases = _direct(_Calls.suggest_aliases)
    context_for_query = context

    def install(self, text: str, lazy: bool = False) -> Batch:
        """Install a batch of rules and facts. `lazy` rules derive only what is asked for, when it is."""
        return self._write(Space.install, text, lazy)

    def uninstall(self, batch: Batch | str) -> Commit:
        """Remove a batch, and all that only it derived."""
        return self._write(Space.uninstall, batch_id(batch))

    def load(self, relation: str, rows: Rows, source: str | None = None, confidence: float = 1.0) -> Commit:
        """Assert an iterable of rows, or a 2-D NumPy integer array."""
        return self._write(Space.load, relation, rows, self._agent if source is None else source, confidence)

    def apply(
        self,
        changes: Iterable[Change],
        source: str | None = None,
        *,
        only_if: str | None = None,
        unless: str | None = None,
        bind: Mapping[str, Value] | None = None,
    ) -> Commit:
        """Assert and retract facts, in order and atomically, if `only_if` has an answer and `unless` has none."""
        if type(changes) is not list:
            check_changes(changes)
            changes = list(changes)  # before the transaction, since a generator may use this space
        return self._write(Space.apply, changes, source, self._agent, only_if, unless, bind)

    def query(
        self,
        goal: str,
        bind: Mapping[str, Value] | None = None,
        *,
        valid_at: Time | None = None,
        known_at: Time | None = None,
    ) -> Answer:
        """The rows that satisfy a goal: now, or at the time `valid_at`, by what was recorded until `known_at`."""
        columns, rows, epoch, warned, faults = self._read(goal, bind, viewpoint(valid_at, known_at), True)
        size = rows.count
        return answer(rows.rows(0, size), rows.confidences(0, size), columns, epoch, warned, faults)

    query_deep = query

    def count(
        self,
        goal: str,
        bind: Mapping[str, Value] | None = None,
        *,
        valid_at: Time | None = None,
        known_at: Time | None = None,
    ) -> int:
        """The number of rows that satisfy a goal."""
        return int(self._read(goal, bind, viewpoint(valid_at, known_at), False).rows)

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

    def status(self) -> dict[str, Any]:
        """The epoch, sizes, subscriber lag, faults and suspended batches."""
        with self._lock:
            return self._open_space().status()

    def subscribe(
        self, *goals: str | Sequence[str], bind: Mapping[str, Value] | None = None, since: int | None = None
    ) -> Subscription:
        """A snapshot of the goals' answers and then their changes, or only the changes after the epoch `since`."""
        texts = goal_list(goals)
        with self._lock:
            feed = self._open_space().subscriptions.open(texts, bind, since, self._news.notify_all)
        return _Subscription(self, feed, texts)

    def close(self) -> None:
        """End the subscriptions, and let go of the space and its folder."""
        with self._lock:
            if self._space:
                self._open_space()
            self._space = None
            self._release()
            self._news.notify_all()

    def _open_space(self) -> Space:
        if self._space is None:
            raise closed("memory")
        if self._space.is_busy():
            raise UsageError("the memory was called from inside one of its own calls", "wait for that call to return")
        while self._abandoned:
            self._space.subscriptions.close(self._abandoned.pop())
        return self._space

    def _exchange(self, step: Any) -> Any:
        return self._write(perform, step.operation, step.arguments) if isinstance(step, Request) else step()

    def _abandon(self, space: Space) -> None:
        space.abandon()
        if space.graph.torn:  # it is better closed than wrong; what is on disk is sound
            self.close()

    def _read(self, goal: str, bind: Mapping[str, Value] | None, at: Viewpoint, keep: bool) -> Reading:
        with self._lock:
            space = self._open_space()
            try:
                return space.query(goal, bind, at, keep)
            except BaseException:
                self._abandon(space)
                raise

    def _write(self, write: Callable[..., Result], *arguments: object) -> Result:
        with self._lock:
            space = self._open_space()
            try:
                result = write(space, *arguments)
                space.commit()
            except BaseException:
                self._abandon(space)
                raise
            space.maintain()
            return result


class _Subscription(Subscription):
    def __init__(self, memory: Memory, feed: Feed, goals: list[str]) -> None:
        self._memory = memory
        self._feed: Feed | None = feed
        self._goals = [(view.name, goal) for view, goal in zip(feed.views, goals, strict=True)]
        self.warnings = feed.warnings
        weakref.finalize(self, memory._abandoned.append, feed).atexit = False

    def poll(self, timeout: float | None = None) -> Update | None:
        deadline = time.monotonic() + check_seconds(timeout, "timeout")
        with self._memory._news:
            while True:
                if self._memory._space is None or self._feed is None:
                    return None
                space = self._memory._open_space()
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
            if self._feed and self._memory._space:
                self._memory._open_space().subscriptions.close(self._feed)
            self._feed = None
            self._memory._news.notify_all()
