"""The asyncio interface to the daemon. Its methods are those of `lemmalog.Client`, awaited."""

from __future__ import annotations

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import zmq.asyncio

from lemmalog.client import link
from lemmalog.client.calls import Calls
from lemmalog.client.common import closed
from lemmalog.client.feed import Feed
from lemmalog.client.requests import Call, Request, Result
from lemmalog.errors import Error
from lemmalog.protocol import codec
from lemmalog.results import Update
from lemmalog.values import Value

Arguments = ParamSpec("Arguments")
Opened = TypeVar("Opened", bound="_Closing")
_MOST_IN_FLIGHT = 1000


def connect(
    address: str | None = None, space: str = "default", agent: str = "agent", *, bare: bool = False, timeout: float = 5
) -> _Opening[Client]:
    """A space of the daemon, which is created if need be. Await this, or enter it with `async with`."""

    async def open_client() -> Client:
        calls = Calls(space, agent)
        client = Client(link.resolve(address), calls, timeout)
        try:
            await client._drive(calls.open(bare))
        except BaseException:
            await client.close()
            raise
        return client

    return _Opening(open_client())


class _Closing(ABC):
    @abstractmethod
    async def close(self) -> None: ...

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class _Opening(Coroutine[Any, Any, Opened]):
    """A coroutine that can also be entered, which awaits it and closes its result on the way out."""

    def __init__(self, coroutine: Coroutine[Any, Any, Opened]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, Opened]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> Opened:
        self._opened = await self._coroutine
        return self._opened

    async def __aexit__(self, *exception: object) -> None:
        await self._opened.close()


def _awaited(
    call: Callable[Concatenate[Calls, Arguments], Call[Result]],
) -> Callable[Concatenate[Client, Arguments], Coroutine[Any, Any, Result]]:
    @wraps(call)
    async def method(self: Client, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        return await self._drive(call(self._calls, *arguments, **keywords))

    return method


class Client(_Closing):
    """The requests of concurrent tasks are pipelined on one socket. Cancelling a write does not take it back."""

    def __init__(self, address: str, calls: Calls, timeout: float) -> None:
        self._address, self._calls = address, calls
        self._socket = zmq.asyncio.Context.instance().socket(zmq.DEALER)
        self._monitor = link.dial(self._socket, address, timeout)
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._turns = asyncio.Semaphore(_MOST_IN_FLIGHT)
        self._tasks = [asyncio.create_task(self._receive()), asyncio.create_task(self._watch())]

    install = _awaited(Calls.install)
    uninstall = _awaited(Calls.uninstall)
    load = _awaited(Calls.load)
    apply = _awaited(Calls.apply)
    query = _awaited(Calls.query)
    count = _awaited(Calls.count)
    batches = _awaited(Calls.batches)
    relations = _awaited(Calls.relations)
    explain = _awaited(Calls.explain)
    spaces = _awaited(Calls.spaces)
    drop_space = _awaited(Calls.drop_space)

    def subscribe(
        self, *goals: str | Sequence[str], bind: Mapping[str, Value] | None = None, since: int | None = None
    ) -> _Opening[Subscription]:
        """A snapshot of the goals' answers and then their changes, or only the changes after the epoch `since`."""

        async def open_subscription() -> Subscription:
            return Subscription(self, await self._drive(self._calls.subscribe(goals, bind, since)))

        return _Opening(open_subscription())

    async def close(self) -> None:
        """End the subscriptions and the connection. The space stays in the daemon."""
        if self._socket.closed:
            return
        self._socket.sndtimeo = 0
        await self._drive(self._calls.close())
        for task in self._tasks:
            task.cancel()
        self._fail(closed("connection"))
        if not self._socket.closed:
            link.hang_up(self._socket, self._monitor)

    async def _drive(self, call: Call[Result]) -> Result:
        try:
            request = next(call)
            while True:
                try:
                    if request.operation == "poll":  # which may wait long, and must not keep a turn meanwhile
                        result = await self._exchange(request)
                    else:
                        async with self._turns:
                            result = await self._exchange(request)
                except Error as error:
                    request = call.throw(error)
                else:
                    request = call.send(result)
        except StopIteration as done:
            value: Result = done.value
            return value

    async def _exchange(self, request: Request) -> Any:
        if self._socket.closed:
            raise closed("connection")
        number = next(self._numbers)
        frames = request.encode(number)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            await self._socket.send_multipart(frames)
            result = await reply
        except zmq.Again:
            raise link.absent(self._address) from None
        finally:
            del self._waiting[number]
        if isinstance(result, Error):
            raise result
        return result

    async def _receive(self) -> None:
        while True:
            try:
                number, result = codec.decode_reply(await self._socket.recv_multipart())
            except Error as error:
                number, result = 0, error
            if not number:
                self._fail(result)
            elif (reply := self._waiting.get(number)) and not reply.done():
                reply.set_result(result)

    async def _watch(self) -> None:
        while True:
            await self._monitor.recv_multipart()
            self._fail(link.gone(self._address))

    def _fail(self, error: Error) -> None:
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_result(error)


class Subscription(_Closing):
    """A feed of updates. Iterating waits for each in turn, and ends when the subscription is closed."""

    def __init__(self, client: Client, feed: Feed) -> None:
        self._client, self._feed = client, feed
        self._polling = asyncio.Lock()
        self.warnings = feed.warnings

    async def poll(self, timeout: float | None = None) -> Update | None:
        """The next update; None if there is none within `timeout` seconds. Cancelling this loses nothing."""
        async with self._polling:
            return await self._client._drive(self._feed.poll(timeout))

    async def close(self) -> None:
        await self._client._drive(self._feed.close())

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Update:
        if (update := await self.poll()) is None:
            raise StopAsyncIteration
        return update
