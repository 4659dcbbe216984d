"""Takes the clients' requests, checks their rights, and hands each to the dispatcher.

It evaluates no rules, writes no log and never waits for a request or a client, so nothing in one space can stall it.
"""

import os
import signal
import time
from collections.abc import Callable, Sequence
from functools import partial

import zmq

from lemmalog import sockets
from lemmalog.daemon.access import READ, WRITE, Rights
from lemmalog.daemon.dispatcher import TURN, Dispatcher
from lemmalog.daemon.listeners import Listeners
from lemmalog.daemon.overview import Monitor
from lemmalog.daemon.replies import Replies
from lemmalog.daemon.seats import Seat
from lemmalog.errors import AccessError, Error, LimitError, ProtocolError, UnavailableError, failure
from lemmalog.logs import log
from lemmalog.protocol import codec, messages
from lemmalog.sockets import Socket
from lemmalog.values import check_space_name

DRAIN_SECONDS = 30


class Gateway:
    def __init__(self, listeners: Listeners, dispatcher: Dispatcher, monitor: Monitor) -> None:
        self._listeners, self._dispatcher, self._monitor = listeners, dispatcher, monitor
        self._replies = Replies()
        for socket in (*listeners.addresses, listeners.authenticator):
            dispatcher.poller.register(socket, zmq.POLLIN)

    def run(self, signals: int, started: Callable[[], object]) -> None:
        """Serve until the pipe `signals` has the number of one other than SIGHUP. A second cuts the drain short."""
        dispatcher = self._dispatcher
        dispatcher.poller.register(signals, zmq.POLLIN)
        try:
            dispatcher.fill_seats(True)
            started()
            self._serve(signals, lambda: True)
            log.info("draining")
            dispatcher.stopping, deadline = True, time.monotonic() + DRAIN_SECONDS
            if self._serve(signals, lambda: any(map(Seat.oldest, dispatcher.seats)) and time.monotonic() < deadline):
                for worker in dispatcher.workers():
                    worker.finish()
                self._serve(signals, lambda: any(dispatcher.workers()) and time.monotonic() < deadline)
        finally:
            for worker in dispatcher.workers():
                worker.stop()

    def _serve(self, signals: int, going_on: Callable[[], bool]) -> bool:
        """Returns whether it ended for another reason than a signal."""
        dispatcher = self._dispatcher
        while going_on():
            ready = dict(dispatcher.poller.poll(self._monitor.rest()))
            dispatcher.attend(ready)
            for router in self._listeners.addresses:
                for turn in range(TURN if router in ready else 0):
                    if turn and not sockets.is_readable(router):
                        break
                    self._route(router, *self._listeners.receive(router))
            if self._listeners.authenticator in ready:
                self._listeners.authenticate()
            self._monitor.attend(dispatcher.homes.shards, dispatcher.send)
            if signals in ready:
                if os.read(signals, 1)[0] != signal.SIGHUP:
                    return False
                self._listeners.reload()
        return True

    def _route(self, router: Socket, route: bytes, rights: Rights, frames: Sequence[bytes]) -> None:
        answer, number, spaces = partial(self._replies.send, router, route), 0, self._dispatcher.homes.shards
        try:
            header = codec.decode_header(frames[0])
            number = header.id
            if len(frames) != 2:
                raise ProtocolError("a request does not have two frames", "send a header and a body")
            if len(frames[0]) + len(frames[1]) > codec.MAX_MESSAGE:
                raise LimitError(f"a request has more than {codec.MAX_MESSAGE:,} bytes", "send less at a time")
            messages.check_operation(header.operation)
            if self._dispatcher.stopping:
                raise UnavailableError("the daemon is stopping", "start it again")
            if header.operation == "spaces":
                answer(*codec.encode_reply(number, sorted(name for name in spaces if rights.level(name) >= READ)))
            elif header.operation == "stop":
                if not rights.sees_daemon():
                    raise AccessError(f"the client {rights.client!r} may not stop the daemon", 'grant it "*" = "admin"')
                answer(*codec.encode_reply(number, None))
                signal.raise_signal(signal.SIGTERM)
            elif header.operation == "overview":
                self._monitor.survey(rights, lambda overview: answer(*codec.encode_reply(number, overview)))
            else:
                if header.space not in spaces and check_space_name(header.space) != header.space:
                    raise ProtocolError("the name of a space is not in NFC", "normalise it")
                rights.check(header.space, header.operation, header.space in spaces)
                reader = header.operation == "open" and rights.level(header.space) < WRITE
                body = codec.encode_body({"create": False}) if reader else frames[1]
                self._dispatcher.dispatch(header, frames[0], body, answer)
        except Error as error:
            log.debug("refused", client=rights.client, error=type(error).__name__)
            answer(*codec.encode_error(number, error))
        except Exception as error:  # no one request may take the gateway down
            log.exception("failed", client=rights.client)
            answer(*codec.encode_error(number, failure("gateway", error)))
