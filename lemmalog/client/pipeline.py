"""Many requests at once over one link, on an asyncio loop."""

import asyncio
from contextlib import suppress
from copy import copy
from itertools import chain, count, groupby, islice, starmap
from typing import Any, NamedTuple

import zmq

from lemmalog import sockets
from lemmalog.client.link import WAIT_SECONDS, Endpoint, Link
from lemmalog.client.requests import Request
from lemmalog.errors import Error
from lemmalog.protocol import codec, messages

_SMALL_BODY = 4096


class _Letter(NamedTuple):
    request: Request
    body: bytes
    reply: asyncio.Future[Any]

    def is_sociable(self) -> bool:
        return self.request.sociable and len(self.body) <= _SMALL_BODY


def _fail(replies: list[asyncio.Future[Any]], error: Error) -> None:
    for reply in replies:
        if not reply.done():
            reply.set_result(copy(error))


class Pipeline:
    """Once it has an `error`, it is closed, and every request that waited has failed with that."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._link = Link(endpoint)
        self._loop = asyncio.get_running_loop()
        self._numbers = count(1)
        self._waiting: dict[int, list[asyncio.Future[Any]]] = {}
        self._settled = asyncio.Event()
        self._outbox: list[_Letter] = []
        self.error: Error | None = None
        self._loop.add_reader(self._link.socket.fileno(), self._receive)
        self._loop.add_reader(self._link.monitor.fileno(), self._watch)
        self._watch()

    async def exchange(self, request: Request) -> Any:
        body = codec.encode_body(request.arguments)
        if not self._link.connected:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), WAIT_SECONDS)
        if self.error or not self._link.connected:
            raise self.error or self._endpoint.absent()
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(_Letter(request, body, reply := self._loop.create_future()))
        if isinstance(result := await reply, Error):
            raise result
        return result

    def end(self, error: Error) -> None:
        if self.error:
            return
        self.error = error
        self._loop.remove_reader(self._link.socket.fileno())
        self._loop.remove_reader(self._link.monitor.fileno())
        self._link.close()
        self._settled.set()
        _fail([*chain.from_iterable(self._waiting.values()), *(letter.reply for letter in self._outbox)], error)

    def _flush(self) -> None:
        """Send what the tasks have asked for in this turn of the loop. Small writes in a row go as one message."""
        outbox, self._outbox = self._outbox, []
        for sociable, run in groupby(outbox if not self.error else (), _Letter.is_sociable):
            while letters := list(islice(run, messages.MAX_BUNDLE if sociable else 1)):
                request, body, _ = letters[0]
                header = codec.Header(
                    next(self._numbers), request.space, "bundle" if letters[1:] else request.operation
                )
                if letters[1:]:
                    body = codec.encode_body({"bodies": [letter.body for letter in letters]})
                self._waiting[header.id] = [letter.reply for letter in letters]
                with suppress(zmq.Again):  # the connection has just ended, as the monitor will tell
                    sockets.send(self._link.socket, codec.encode_header(header), body)
        self._receive()  # the socket's descriptor signals only changes, and sending may have used the signal up

    def _receive(self) -> None:
        socket = self._link.socket
        while not self.error and sockets.is_readable(socket):
            try:
                number, result = codec.decode_reply(socket.recv(), socket.recv(zmq.DONTWAIT))
            except zmq.Again:
                number, result = 0, codec.foreign_reply()
            except Error as error:
                number, result = 0, error
            if not number:
                self.end(result)
            elif len(replies := self._waiting.pop(number, [])) > 1 and isinstance(result, Error):
                _fail(replies, result)
            else:
                for reply, own in zip(
                    replies, starmap(codec.decode_outcome, result) if replies[1:] else [result], strict=False
                ):
                    if not reply.done():
                        reply.set_result(own)

    def _watch(self) -> None:
        try:
            self._link.check()
        except Error as error:
            self._receive()  # the replies that came before the end
            self.end(error)
        if self._link.connected:
            self._settled.set()
