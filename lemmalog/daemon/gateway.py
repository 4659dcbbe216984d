"""Routes each request to the worker that holds its space, and the replies back.

It evaluates no rules, touches no disk and never waits for a worker or a client, so nothing in one space can stall it.
"""

import os
import signal
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count

import zmq

from lemmalog import sockets
from lemmalog.daemon.access import READ, WRITE, Rights
from lemmalog.daemon.listeners import Listeners, Socket
from lemmalog.daemon.overview import Monitor
from lemmalog.daemon.replies import Replies
from lemmalog.daemon.seats import Pending, Seat, Suspects
from lemmalog.errors import AccessError, Error, LimitError, ProtocolError, UnavailableError, failure, no_space
from lemmalog.logs import log
from lemmalog.protocol import codec, messages
from lemmalog.values import check_space_name
from lemmalog.workers.process import Settings, Worker

DRAIN_SECONDS = 30
_TURN = 64  # messages from one socket before the others get theirs


class Gateway:
    def __init__(
        self, listeners: Listeners, settings: Settings, spawn: Callable[[], Worker], seats: list[Seat], monitor: Monitor
    ) -> None:
        self._listeners, self._settings, self._spawn = listeners, settings, spawn
        self._seats, self._monitor = seats, monitor
        self.spaces: set[str] = set()
        self._homes: dict[str, Seat] = {}
        """A name keeps its seat while that worker may hold the space, so that two workers never open one file."""
        self._suspects = Suspects()
        self._replies = Replies()
        self._serials = count(1)
        self._stopping = False
        self._poller = zmq.Poller()
        for socket in (*listeners.addresses, listeners.authenticator):
            self._poller.register(socket, zmq.POLLIN)

    def run(self, signals: int, started: Callable[[], object]) -> None:
        """Serve until the pipe `signals` has the number of one other than SIGHUP. A second cuts the drain short."""
        self._poller.register(signals, zmq.POLLIN)
        try:
            for seat in self._seats:
                self._worker(seat)
            started()
            self._serve(signals, lambda: True)
            log.info("draining")
            self._stopping, deadline = True, time.monotonic() + DRAIN_SECONDS
            if self._serve(signals, lambda: any(map(Seat.is_working, self._seats)) and time.monotonic() < deadline):
                for worker in self._workers():
                    worker.finish()
                self._serve(signals, lambda: any(self._workers()) and time.monotonic() < deadline)
        finally:
            for worker in self._workers():
                worker.stop()

    def _serve(self, signals: int, going_on: Callable[[], bool]) -> bool:
        """Returns whether it ended for another reason than a signal."""
        while going_on():
            ready = dict(self._poller.poll(self._monitor.rest()))
            for seat in self._seats:
                if seat.worker and seat.worker.socket in ready:
                    self._relay(seat, seat.worker.socket)
                elif seat.worker and (seat.worker.lifeline in ready or self._is_hung(seat)):
                    self._bury(seat, seat.worker)
            for router in self._listeners.addresses:
                for turn in range(_TURN if router in ready else 0):
                    if turn and not sockets.is_readable(router):
                        break
                    self._route(router, *self._listeners.receive(router))
            if self._listeners.authenticator in ready:
                self._listeners.authenticate()
            self._monitor.attend(self.spaces, self._send)
            if signals in ready:
                if os.read(signals, 1)[0] != signal.SIGHUP:
                    return False
                self._listeners.reload()
        return True

    def _route(self, router: Socket, route: bytes, rights: Rights, frames: Sequence[bytes]) -> None:
        answer, number = partial(self._replies.send, router, route), 0
        try:
            header = codec.decode_header(frames[0])
            number = header.id
            if len(frames) != 2:
                raise ProtocolError("a request does not have two frames", "send a header and a body")
            if len(frames[0]) + len(frames[1]) > codec.MAX_MESSAGE:
                raise LimitError(f"a request has more than {codec.MAX_MESSAGE:,} bytes", "send less at a time")
            messages.check_operation(header.operation)
            if self._stopping:
                raise UnavailableError("the daemon is stopping", "start it again")
            if header.operation == "spaces":
                answer(*codec.encode_reply(number, sorted(name for name in self.spaces if rights.level(name) >= READ)))
            elif header.operation == "stop":
                if not rights.sees_daemon():
                    raise AccessError(f"the client {rights.client!r} may not stop the daemon", 'grant it "*" = "admin"')
                answer(*codec.encode_reply(number, None))
                signal.raise_signal(signal.SIGTERM)
            elif header.operation == "overview":
                self._monitor.survey(rights, lambda overview: answer(*codec.encode_reply(number, overview)))
            else:
                reader = header.operation == "open" and rights.level(header.space) < WRITE
                body = codec.encode_body({"create": False}) if reader else frames[1]
                self._send(self._admit(header, body, rights), header, frames[0], body, answer)
        except Error as error:
            log.debug("refused", client=rights.client, error=type(error).__name__)
            answer(*codec.encode_error(number, error))
        except Exception as error:  # no one request may take the gateway down
            log.exception("failed", client=rights.client)
            answer(*codec.encode_error(number, failure("gateway", error)))

    def _admit(self, header: codec.Header, body: bytes, rights: Rights) -> Seat:
        name, exists = header.space, header.space in self.spaces
        if name not in self._homes and check_space_name(name) != name:
            raise ProtocolError("the name of a space is not in NFC", "normalise it")
        rights.check(name, header.operation, exists)
        self._suspects.check(header, body)
        if name not in self._homes:
            if not (exists or header.operation == "open"):
                raise no_space(name)
            self._homes[name] = min(self._seats, key=lambda seat: seat.spaces)
            self._homes[name].spaces += 1
        return self._homes[name]

    def _send(
        self, seat: Seat, header: codec.Header, frame: bytes, body: bytes, answer: Callable[[bytes, bytes], object]
    ) -> None:
        worker, serial = self._worker(seat), next(self._serials).to_bytes(8)
        seat.add(serial, Pending(header, body, answer, time.monotonic()))
        sockets.send(worker.socket, serial, frame, body)

    def _relay(self, seat: Seat, socket: Socket) -> None:
        for turn in range(_TURN):
            if turn and not sockets.is_readable(socket):
                break
            request, header, body = seat.pop(socket.recv()), socket.recv(), socket.recv()
            name, operation = request.header.space, request.header.operation
            succeeded = codec.is_success(header)
            if succeeded and operation == "open" and name not in self.spaces:
                self.spaces.add(name)
                seat.loaded.add(name)
                log.info("space created", space=name, worker=seat.worker and seat.worker.pid)
            elif operation == "drop_space" if succeeded else body == codec.encode_error(1, no_space(name))[1]:
                self._forget(name, seat)
            elif succeeded and name in self.spaces and name not in seat.loaded:
                log.info("space loaded", space=name, seconds=round(seat.heard - request.sent, 3))
                seat.loaded.add(name)
            self._suspects.acquit(request, succeeded)
            self._monitor.count(operation, seat.heard - request.sent, succeeded)
            request.answer(header, body)

    def _forget(self, name: str, seat: Seat) -> None:
        if name in self.spaces:
            self.spaces.remove(name)
            seat.loaded.discard(name)
            log.info("space dropped", space=name)
        if not any(request.header.space == name for request in seat.pending.values()):
            del self._homes[name]
            seat.spaces -= 1

    def _workers(self) -> Iterable[Worker]:
        return (seat.worker for seat in self._seats if seat.worker)

    def _worker(self, seat: Seat) -> Worker:
        if seat.worker is None:
            try:
                seat.worker = self._spawn()
            except (OSError, zmq.ZMQError) as error:
                raise UnavailableError(f"cannot start a worker: {error.strerror}", "free some resources") from None
            self._poller.register(seat.worker.socket, zmq.POLLIN)
            self._poller.register(seat.worker.lifeline, zmq.POLLIN)
            log.info("worker started", worker=seat.worker.pid)
        return seat.worker

    def _is_hung(self, seat: Seat) -> bool:
        """A worker stops any request at the time limit, and answers a poll within its wait."""
        patience = 2 * self._settings.limits.seconds + messages.MAX_WAIT_SECONDS
        return bool(seat.pending) and time.monotonic() - seat.heard > patience

    def _bury(self, seat: Seat, worker: Worker) -> None:
        self._poller.unregister(worker.socket)
        self._poller.unregister(worker.lifeline)
        status, seat.worker, seat.loaded = worker.stop(), None, set()
        serial, phase, space = worker.marker.read()
        self._suspects.note_death(seat, serial, phase, space)
        if status or not self._stopping:
            seat.restarts += 1
            if request := seat.pending.get(serial):
                phase, space = request.header.operation, request.header.space
            log.error("worker died", worker=worker.pid, status=status, doing=phase, space=space)
        if not self._settings.data:
            self.spaces -= {name for name, home in self._homes.items() if home is seat}
        lost = UnavailableError("the worker of this space ended", "send the request again")
        for request in [seat.pop(key) for key in list(seat.pending)]:
            request.answer(*codec.encode_error(request.header.id, lost))
