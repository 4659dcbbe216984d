"""The client's side of a subscription: asks for pages, puts whole updates together, and resumes when it must."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from lemmalog.client.common import check_seconds
from lemmalog.client.requests import Call, Request
from lemmalog.errors import Error, UnavailableError
from lemmalog.protocol import messages
from lemmalog.results import Event, Update, events

_PAUSE = 0.02


class Feed:
    """It changes only once a reply is in, so a poll that is abandoned or fails loses nothing."""

    def __init__(
        self, request: Callable[..., Request], patience: float, goals: list[str], bind: object, since: int | None
    ) -> None:
        self._request, self._patience = request, patience
        self._goals, self._bind, self._since = goals, bind, since
        self._instance: str | None = None
        self._handle: str | None = None
        self._ready: deque[Update] = deque()
        self._failing_since: float | None = None
        self.closed = False

    def open(self) -> Call[None]:
        arguments = {"goals": self._goals, "bind": self._bind, "since": self._since, "instance": self._instance}
        reply = yield self._request("subscribe", **arguments)
        self._handle, self._relations = reply["subscription"], reply["relations"]
        if self._instance not in (None, reply["instance"]):
            self._since = None  # which was an epoch of another space
        self._instance, self.warnings = reply["instance"], list(reply["warnings"])
        self._page = 0
        self._partial: list[Event] = []

    def poll(self, timeout: float | None = None) -> Call[Update | None]:
        """The next update; None if there is none within `timeout` seconds, or the subscription is closed."""
        deadline = time.monotonic() + check_seconds(timeout, "timeout")
        while not (self._ready or self.closed):
            try:
                more = yield from self._ask(min(max(deadline - time.monotonic(), 0), messages.MAX_WAIT_SECONDS))
                self._failing_since = None
            except Error as error:
                self._failing_since = since = self._failing_since or time.monotonic()
                if not (
                    self.closed or (isinstance(error, UnavailableError) and time.monotonic() < since + self._patience)
                ):
                    self._failing_since = None
                    raise
                more = False
                yield _PAUSE
            if not more and time.monotonic() >= deadline:
                break
        return self._ready.popleft() if self._ready and not self.closed else None

    def abandon(self) -> None:
        self.closed = True

    def close(self) -> Call[bool]:
        """Returns whether the daemon could be told. If not, it lets the subscription go by itself."""
        self.abandon()
        handle, self._handle = self._handle, None
        try:
            if handle:
                yield self._request("release", handle=handle)
        except Error:
            return False
        return True

    def _ask(self, wait: float) -> Call[bool]:
        """Returns whether there may be more to be had at once."""
        page = yield self._request("poll", subscription=self._handle, page=self._page, wait=wait)
        if page is None:  # the daemon has restarted, or has let the subscription go
            if not self.closed:
                yield from self.open()
        elif isinstance(page, int):
            self._since = page
        else:
            self._receive(page)
        return not isinstance(page, int)

    def _receive(self, page: Any) -> None:
        self._page += bool(page)
        for epoch, runs, complete in page:
            for kind, goal, rows, sent in runs:
                confidences = messages.decode_confidences(rows, sent)
                self._partial += events(kind, self._relations[goal], self._goals[goal], rows, confidences)
            if complete:
                self._ready.append(Update(epoch, self._partial))
                self._partial, self._since = [], epoch
