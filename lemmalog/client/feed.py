"""The client's side of a subscription: asks for pages, and puts whole updates together from them."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lemmalog.client.requests import Call, Request
from lemmalog.errors import Error
from lemmalog.protocol import messages
from lemmalog.results import Event, Update, events


class Feed:
    """It changes only once a reply is in, so an abandoned poll loses nothing."""

    def __init__(self, request: Callable[..., Request], goals: list[str], bind: object, since: int | None) -> None:
        self._request = request
        self._goals, self._bind, self._since = goals, bind, since
        self._instance: str | None = None
        self._ready: deque[Update] = deque()
        self.closed = False

    def open(self) -> Call[None]:
        arguments = {"goals": self._goals, "bind": self._bind, "since": self._since, "instance": self._instance}
        reply = yield self._request("subscribe", **arguments)
        self._handle, self._instance, self._relations = reply["subscription"], reply["instance"], reply["relations"]
        self.warnings = list(reply["warnings"])
        self._page = 0
        self._partial: list[Event] = []

    def poll(self, timeout: float | None = None) -> Call[Update | None]:
        """The next update; None if there is none within `timeout` seconds, or the subscription is closed."""
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        while not (self._ready or self.closed):
            wait = min(max(deadline - time.monotonic(), 0), messages.MAX_WAIT_SECONDS)
            try:
                page = yield self._request("poll", subscription=self._handle, page=self._page, wait=wait)
            except Error:
                if self.closed:
                    break
                raise
            if page and not self.closed:
                self._receive(page)
            elif page is None and not self.closed:  # the daemon has let the subscription go
                yield from self.open()
            elif time.monotonic() >= deadline:
                break
        return self._ready.popleft() if self._ready else None

    def close(self) -> Call[None]:
        if not self.closed:
            self.closed = True
            self._ready.clear()
            with suppress(Error):  # then the daemon has no subscription to release
                yield self._request("release", handle=self._handle)

    def _receive(self, page: Any) -> None:
        self._page += 1
        for epoch, runs, complete in page:
            for kind, goal, rows, sent in runs:
                confidences = messages.decode_confidences(rows, sent)
                self._partial += events(kind, self._relations[goal], self._goals[goal], rows, confidences)
            if complete:
                self._ready.append(Update(epoch, self._partial))
                self._partial, self._since = [], epoch
