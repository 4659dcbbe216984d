"""The asyncio interface to the daemon. Its methods are those of `lemmalog.Client`, awaited."""

from __future__ import annotations

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from lemmalog.client.calls import Calls
from lemmalog.client.common import closed
from lemmalog.client.feed import Feed
from lemmalog.client.link import Endpoint
from lemmalog.client.pipeline import Pipeline
from lemmalog.client.recall import Embedder, Extractor
from lemmalog.client.requests import Call, Request, Result
from lemmalog.errors import Error
from lemmalog.results import Update
from lemmalog.times import Time
from lemmalog.values import Value

Arguments = ParamSpec("Arguments")
Opened = TypeVar("Opened", bound="_Closing")
_MOST_IN_FLIGHT = 1000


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
    key: str | os.PathLike[str] | None = None,
    server_key: str | None = None,
) -> _Opening[Client]:
    """As `lemmalog.connect`. Await this, or enter it with `async with`."""

    async def open_client() -> Client:
        calls = Calls(space, agent, reconnect, embedder, extractor)
        client = Client(Endpoint.of(address, key, server_key), calls)
        try:
            await client._drive(calls.open(bare, clock, shards, timeout))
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
        async with self._turns:
            return await self._drive(call(self._calls, *arguments, **keywords))

    return method


class Client(_Closing):
    """The requests of concurrent tasks are pipelined on one socket. Cancelling a write does not take it back."""

    def __init__(self, endpoint: Endpoint, calls: Calls) -> None:
        self._endpoint, self._calls = endpoint, calls
        self._pipeline: Pipeline | None = None
        self._turns = asyncio.Semaphore(_MOST_IN_FLIGHT)
        self._closed = False

    install = _awaited(Calls.install)
    uninstall = _awaited(Calls.uninstall)
    load = _awaited(Calls.load)
    apply = _awaited(Calls.apply)
    query = _awaited(Calls.query)
    query_deep = query
    count = _awaited(Calls.count)
    import_parts = _awaited(Calls.import_parts)
    dump = _awaited(Calls.dump)
    batches = _awaited(Calls.batches)
    relations = _awaited(Calls.relations)
    explain = _awaited(Calls.explain)
    status = _awaited(Calls.status)
    overview = _awaited(Calls.overview)
    spaces = _awaited(Calls.spaces)
    stop_daemon = _awaited(Calls.stop_daemon)
    drop_space = _awaited(Calls.drop_space)
    reshard = _awaited(Calls.reshard)
    observe = _awaited(Calls.observe)
    end = _awaited(Calls.end)
    retract = _awaited(Calls.retract)
    forget = _awaited(Calls.forget)
    history = _awaited(Calls.history)
    escalations = _awaited(Calls.escalations)
    resolve = _awaited(Calls.resolve)
    set_clock = _awaited(Calls.set_clock)
    why = _awaited(Calls.why)
    evidence = _awaited(Calls.evidence)
    why_not = _awaited(Calls.why_not)
    what_if = _awaited(Calls.what_if)
    remember = _awaited(Calls.remember)
    extract = _awaited(Calls.extract)
    pending = _awaited(Calls.pending)
    context = _awaited(Calls.context)
    embed = _awaited(Calls.embed)
    similar = _awaited(Calls.similar)
    mention = _awaited(Calls.mention)
    suggest_aliases = _awaited(Calls.suggest_aliases)
    context_for_query = context

    def subscribe(
        self, *goals: str | Sequence[str], bind: Mapping[str, Value] | None = None, since: int | None = None
    ) -> _Opening[Subscription]:
        """A snapshot of the goals' answers and then their changes, or only the changes after the epoch `since`."""

        async def open_subscription() -> Subscription:
            return Subscription(self, await self._drive(self._calls.subscribe(goals, bind, since)))

        return _Opening(open_subscription())

    async def close(self) -> None:
        """End the subscriptions and the connection. The space stays in the daemon."""
        await self._drive(self._calls.close())
        self._closed = True
        if self._pipeline:
            self._pipeline.end(closed("connection"))

    async def _drive(self, call: Call[Result]) -> Result:
        try:
            step = next(call)
            while True:
                try:
                    result = await self._exchange(step)
                except Error as error:
                    step = call.throw(error)
                else:
                    step = call.send(result)
        except StopIteration as done:
            value: Result = done.value
            return value
        finally:
            call.close()

    def _exchange(self, request: Request | float | Callable[[], Any]) -> Coroutine[Any, Any, Any]:
        if not isinstance(request, Request):
            return asyncio.to_thread(request) if callable(request) else asyncio.sleep(request)
        if self._closed:
            raise closed("connection")
        if self._pipeline is None or self._pipeline.error:
            self._pipeline = Pipeline(self._endpoint)
        return self._pipeline.exchange(request)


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
