"""The blocking interface to the daemon."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, cast

import zmq

from lemmalog.client import link
from lemmalog.client.calls import Calls
from lemmalog.client.common import Closing, Subscription, closed
from lemmalog.client.feed import Feed
from lemmalog.client.requests import Call, Request, Result
from lemmalog.errors import Error
from lemmalog.protocol import codec
from lemmalog.results import Update
from lemmalog.values import Value

Arguments = ParamSpec("Arguments")
_CHECK_MILLISECONDS = 100
_EVENTS, _POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)  # operations on the enums are slow


def connect(
    address: str | None = None, space: str = "default", agent: str = "agent", *, bare: bool = False, timeout: float = 5
) -> Client:
    """A space of the daemon, which is created if need be. Waits up to `timeout` seconds for the daemon."""
    calls = Calls(space, agent)
    client = Client(link.resolve(address), calls, timeout)
    client._drive(calls.open(bare))
    return client


def _blocking(
    call: Callable[Concatenate[Calls, Arguments], Call[Result]],
) -> Callable[Concatenate[Client, Arguments], Result]:
    @wraps(call)
    def method(self: Client, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return self._drive(call(self._calls, *arguments, **keywords))

    return method


class Client(Closing):
    """Each request borrows a socket, so threads, and subscriptions that wait, do not hold each other up."""

    def __init__(self, address: str, calls: Calls, timeout: float) -> None:
        self._address, self._calls, self._timeout = address, calls, timeout
        self._idle: list[tuple[zmq.Socket[bytes], zmq.Socket[bytes]]] = []
        self._closed = False
        self._pid = os.getpid()

    install = _blocking(Calls.install)
    uninstall = _blocking(Calls.uninstall)
    load = _blocking(Calls.load)
    apply = _blocking(Calls.apply)
    query = _blocking(Calls.query)
    count = _blocking(Calls.count)
    batches = _blocking(Calls.batches)
    relations = _blocking(Calls.relations)
    explain = _blocking(Calls.explain)
    spaces = _blocking(Calls.spaces)
    drop_space = _blocking(Calls.drop_space)

    def subscribe(
        self, *goals: str | Sequence[str], bind: Mapping[str, Value] | None = None, since: int | None = None
    ) -> Subscription:
        """A snapshot of the goals' answers and then their changes, or only the changes after the epoch `since`."""
        return _Subscription(self, self._drive(self._calls.subscribe(goals, bind, since)))

    def close(self) -> None:
        """End the subscriptions and the connection. The space stays in the daemon."""
        self._timeout = min(self._timeout, 0.2)  # a daemon that is gone has nothing to release
        self._drive(self._calls.close())
        self._closed = True
        while self._idle:
            link.hang_up(*self._idle.pop())

    def _drive(self, call: Call[Result]) -> Result:
        try:
            request = next(call)
            while True:
                try:
                    result = self._exchange(request)
                except Error as error:
                    request = call.throw(error)
                else:
                    request = call.send(result)
        except StopIteration as done:
            value: Result = done.value
            return value

    def _exchange(self, request: Request) -> Any:
        frames = request.encode(1)  # a socket has one request at a time
        socket, monitor = self._borrow()
        try:
            result = self._converse(socket, monitor, frames)
        except BaseException:
            link.hang_up(socket, monitor)  # so that no late reply is taken for that of another request
            raise
        if self._closed:
            link.hang_up(socket, monitor)
        else:
            self._idle.append((socket, monitor))
        if isinstance(result, Error):
            raise result
        return result

    def _borrow(self) -> tuple[zmq.Socket[bytes], zmq.Socket[bytes]]:
        if self._closed:
            raise closed("connection")
        if self._pid != os.getpid():  # sockets do not survive a fork
            self._pid, self._idle = os.getpid(), []
        while True:
            try:
                socket, monitor = self._idle.pop()
            except IndexError:
                socket = zmq.Context.instance().socket(zmq.DEALER)
                socket.set(zmq.RCVTIMEO, _CHECK_MILLISECONDS)
                return socket, link.dial(socket, self._address, self._timeout)
            if not cast(int, monitor.get(_EVENTS)) & _POLLIN:
                return socket, monitor
            link.hang_up(socket, monitor)

    def _converse(self, socket: zmq.Socket[bytes], monitor: zmq.Socket[bytes], frames: list[bytes]) -> Any:
        try:
            socket.send(frames[0], zmq.SNDMORE)
            socket.send(frames[1])
        except zmq.Again:
            raise link.absent(self._address) from None
        while True:
            try:
                return codec.decode_reply(socket.recv_multipart())[1]
            except zmq.Again:
                if self._closed:
                    raise closed("connection") from None
                if monitor.poll(0):
                    raise link.gone(self._address) from None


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
