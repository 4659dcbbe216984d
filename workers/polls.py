"""Subscriptions on the wire: a poll is answered at once, or is parked until there is something to say."""

import math
from collections.abc import Callable
from typing import Any

from lemmalog.errors import Error
from lemmalog.protocol.messages import MAX_WAIT_SECONDS
from lemmalog.space.space import Space
from lemmalog.workers.handles import Answer, Handles, Stream


class Polls:
    """Parked polls are answered only while nothing is prepared."""

    def __init__(self, handles: Handles, timer: Callable[[], float]) -> None:
        self._handles, self._timer = handles, timer
        self._woken: dict[str, None] = {}
        self.deadline = math.inf
        """No parked poll's wait ends before this."""

    def subscribe(self, space: Space, instance: str, goals: Any, bind: Any, since: int | None) -> object:
        name = self._handles.new_name()
        feed = space.subscriptions.open(list(goals), bind, since, lambda: self._woken.setdefault(name))
        self._handles.keep(Stream(space, feed), name)
        relations = [view.name for view in feed.views]
        return {"subscription": name, "instance": instance, "relations": relations, "warnings": feed.warnings}

    def poll(self, space: Space, answer: Answer, subscription: str, page: int, wait: float) -> None:
        if subscription not in self._handles.all:
            answer(None)
            return
        stream = self._handles.find(space, subscription, Stream)
        self._answer(stream, ())  # a poll that the client gave up on
        updates = stream.page(page)
        stream.waiter = answer
        if updates or not wait > 0:
            self._answer(stream, updates or space.transactions.committed)
        else:
            stream.deadline = self._timer() + min(wait, MAX_WAIT_SECONDS)
            self.deadline = min(self.deadline, stream.deadline)

    def answer_woken(self) -> None:
        while self._woken:
            stream = self._handles.all.get(self._woken.popitem()[0])
            if isinstance(stream, Stream) and stream.waiter:
                self._answer_now(stream)

    def answer_expired(self) -> None:
        now, self.deadline = self._timer(), math.inf
        for stream in self._handles.all.values():
            if isinstance(stream, Stream) and stream.waiter:
                if stream.deadline <= now:
                    self._answer_now(stream)
                else:
                    self.deadline = min(self.deadline, stream.deadline)

    def end(self, stream: Stream) -> None:
        self._answer(stream, None)

    def _answer_now(self, stream: Stream) -> None:
        try:
            self._answer(stream, stream.page(stream.pages) or stream.space.transactions.committed)
        except Error as error:
            self._answer(stream, error)

    def _answer(self, stream: Stream, result: object) -> None:
        if stream.waiter:
            stream.waiter(result)
            stream.waiter = None
