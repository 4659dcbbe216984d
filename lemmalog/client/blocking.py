"""The blocking interface to the daemon."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import zmq

from lemmalog import sockets
from lemmalog.client.calls import Calls
from lemmalog.client.common import Closing, Subscription, closed
from lemmalog.client.feed import Feed
from lemmalog.client.link import WAIT_SECONDS, Endpoint, Link
from lemmalog.client.recall import Embedder, Extractor
from lemmalog.client.requests import Call, Request, Result, drive
from lemmalog.errors import Error
from lemmalog.protocol import codec
from lemmalog.results import Update
from lemmalog.times import Time
from lemmalog.values import Value

Arguments = ParamSpec("Arguments")
KeyFile = str | os.PathLike[str]


def connect(
    address: str | None = None,
    space: str = "default",
    agent: str = "agent",
    *,
    bare: bool = False,
    clock: Time | None = None,
    shards: int = 1,
    embedder: Embedder | str | os.PathLike[str] | None = None,
    extractor: Extractor | None = None,
    timeout: float | None = 5,
    reconnect: float | None = 60,
    key: KeyFile | None = None,
    server_key: str | None = None,
) -> Client:
    """A space of the daemon, which is created if need be. Only then do `bare`, `clock` and `shards` count.

    This waits up to `timeout` seconds for the daemon, and later calls up to `reconnect` seconds for it to come back.
    """
    calls = Calls(space, agent, reconnect, embedder, extractor)
    client = Client(Endpoint.of(address, key, server_key), calls)
    with ExitStack() as stack:
        stack.callback(client.close)
        client._drive(calls.open(bare, clock, shards, timeout))
        stack.pop_all()
    return client


def attach(address: str | None, key: KeyFile | None, server_key: str | None, timeout: float) -> Client:
    """A client for the calls that concern the whole daemon. It creates no space."""
    return Client(Endpoint.of(address, key, server_key), Calls("default", "agent", timeout))


def _blocking(
    call: Callable[Concatenate[Calls, Arguments], Call[Result]],
) -> Callable[Concatenate[Client, Arguments], Result]:
    @wraps(call)
    def method(self: Client, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return self._drive(call(self._calls, *arguments, **keywords))

    return method


class Client(Closing):
    """Each request borrows a socket, so threads, and subscriptions that wait, do not hold each other up."""

    def __init__(self, endpoint: Endpoint, calls: Calls) -> None:
        self._endpoint, self._calls = endpoint, calls
        self._idle: list[Link] = []
        self._closed = False
        self.revive: Callable[[], object] | None = None
        """Called when a request finds no daemon."""
        self._pid = os.getpid()

    @property
    def agent(self) -> str:
        """Whose writes these are."""
        return self._calls._agent

    install = _blocking(Calls.install)
    uninstall = _blocking(Calls.uninstall)
    load = _blocking(Calls.load)
    apply = _blocking(Calls.apply)
    query = _blocking(Calls.query)
    query_deep = query
    count = _blocking(Calls.count)
    import_parts = _blocking(Calls.import_parts)
    dump = _blocking(Calls.dump)
    batches = _blocking(Calls.batches)
    relations = _blocking(Calls.relations)
    explain = _blocking(Calls.explain)
    status = _blocking(Calls.status)
    overview = _blocking(Calls.overview)
    spaces = _blocking(Calls.spaces)
    stop_daemon = _blocking(Calls.stop_daemon)
    drop_space = _blocking(Calls.drop_space)
    reshard = _blocking(Calls.reshard)
    observe = _blocking(Calls.observe)
    end = _blocking(Calls.end)
    retract = _blocking(Calls.retract)
    forget = _blocking(Calls.forget)
    history = _blocking(Calls.history)
    escalations = _blocking(Calls.escalations)
    resolve = _blocking(Calls.resolve)
    set_clock = _blocking(Calls.set_clock)
    why = _blocking(Calls.why)
    evidence = _blocking(Calls.evidence)
    why_not = _blocking(Calls.why_not)
    what_if = _blocking(Calls.what_if)
    remember = _blocking(Calls.remember)
    extract = _blocking(Calls.extract)
    pending = _blocking(Calls.pending)
    context = _blocking(Calls.context)
    embed = _blocking(Calls.embed)
    similar = _blocking(Calls.similar)
    mention = _blocking(Calls.mention)
    suggest_aliases = _blocking(Calls.suggest_aliases)
    context_for_query = context

    def subscribe(
        self, *goals: str | Sequence[str], bind: Mapping[str, Value] | None = None, since: int | None = None
    ) -> Subscription:
        """A snapshot of the goals' answers and then their changes, or only the changes after the epoch `since`."""
        return _Subscription(self, self._drive(self._calls.subscribe(goals, bind, since)))

    def close(self) -> None:
        """End the subscriptions and the connection. The space stays in the daemon."""
        if self._pid == os.getpid():  # in a forked child, the subscriptions are still the parent's
            self._drive(self._calls.close())
        self._closed = True
        while self._idle and self._pid == os.getpid():
            self._idle.pop().close()

    def _drive(self, call: Call[Result]) -> Result:
        return drive(call, self._exchange)

    def _exchange(self, request: Request | float | Callable[[], Any]) -> Any:
        if not isinstance(request, Request):
            return request() if callable(request) else time.sleep(request)
        frames = request.encode(1)  # a link has one request at a time
        link = self._borrow()
        try:
            if not link.connected:
                if self.revive and request.operation not in ("poll", "release", "subscribe"):
                    self.revive()
                link.monitor.poll(round(WAIT_SECONDS * 1000))
                link.check()
            result = self._converse(link, frames) if link.connected else self._endpoint.absent()
        except BaseException:
            link.close()  # so that no late reply is taken for that of another request
            raise
        if self._closed:
            link.close()
        else:
            self._idle.append(link)
        if isinstance(result, Error):
            raise result
        return result

    def _borrow(self) -> Link:
        if self._closed:
            raise closed("connection")
        if self._pid != os.getpid():  # sockets do not survive a fork
            self._pid, self._idle = os.getpid(), []
        while True:
            try:
                link = self._idle.pop()
            except IndexError:
                link = Link(self._endpoint)
                link.socket.rcvtimeo = round(WAIT_SECONDS * 1000)
                return link
            try:
                link.check()
                return link
            except Error:
                link.close()

    def _converse(self, link: Link, frames: tuple[bytes, bytes]) -> Any:
        with suppress(zmq.Again):  # the connection has just ended, as `check` will tell
            sockets.send(link.socket, *frames)
        while True:
            try:
                return codec.decode_reply(link.socket.recv(), link.socket.recv())[1]
            except zmq.Again:
                if self._closed:
                    raise closed("connection") from None
                link.check()


class _Subscription(Subscription):
    def __init__(self, client: Client, feed: Feed) -> None:
        self._client, self._feed = client, feed
        self._polling = threading.Lock()
        self.warnings = feed.warnings

    def poll(self, timeout: float | None = None) -> Update | None:
        with self._polling:
            return self._client._drive(self._feed.poll(timeout))

    def close(self) -> None:
        self._client._drive(self._feed.close())
