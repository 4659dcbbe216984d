"""Many requests at once over one link, on an asyncio loop."""

import asyncio
from contextlib import suppress
from itertools import count
from typing import Any

import zmq

from lemmalog import sockets
from lemmalog.client.link import WAIT_SECONDS, Endpoint, Link
from lemmalog.client.requests import Request
from lemmalog.errors import Error
from lemmalog.protocol import codec


class Pipeline:
    """Once it has an `error`, it is closed, and every request that waited has failed with that."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._link = Link(endpoint)
        self._loop = asyncio.get_running_loop()
        self._numbers = count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._settled = asyncio.Event()
        self._will_receive = False
        self.error: Error | None = None
        self._loop.add_reader(self._link.socket.fileno(), self._receive)
        self._loop.add_reader(self._link.monitor.fileno(), self._watch)
        self._watch()

    async def exchange(self, request: Request) -> Any:
        number = next(self._numbers)
        frames = request.encode(number)
        if not self._link.connected:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), WAIT_SECONDS)
        if self.error or not self._link.connected:
            raise self.error or self._endpoint.absent()
        with suppress(zmq.Again):  # the connection has just ended, as the monitor will tell
            sockets.send(self._link.socket, *frames)
        # The socket's descriptor signals only changes, and sending may have used the signal up.
        if not self._will_receive:
            self._will_receive = True
            self._loop.call_soon(self._receive)
        reply = self._waiting[number] = self._loop.create_future()
        try:
            result = await reply
        finally:
            del self._waiting[number]
        if isinstance(result, Error):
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
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_result(type(error)(error.cause, error.fix))

    def _receive(self) -> None:
        self._will_receive = False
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
            elif (reply := self._waiting.get(number)) and not reply.done():
                reply.set_result(result)

    def _watch(self) -> None:
        try:
            self._link.check()
        except Error as error:
            self._receive()  # the replies that came before the end
            self.end(error)
        if self._link.connected:
            self._settled.set()
