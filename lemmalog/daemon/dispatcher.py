"""The gateway's dealings with its workers: sends each request to its space's, relays the replies, and moves spaces."""

import math
import time
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from itertools import count
from typing import Any

import zmq

from lemmalog import sockets
from lemmalog.daemon.homes import Home, Homes
from lemmalog.daemon.overview import Monitor
from lemmalog.daemon.seats import Pending, Seat, Suspects
from lemmalog.errors import Error, UnavailableError, no_space
from lemmalog.logs import log
from lemmalog.protocol import codec, messages
from lemmalog.workers.launcher import Launcher, Settings, Worker

TURN = 64  # messages from one socket before the others get theirs
Answer = Callable[[bytes, bytes], object]


class Dispatcher:
    """Call `attend` whenever `poller` has something, and at least once a second."""

    def __init__(
        self, launcher: Launcher, settings: Settings, idle_seconds: int, seats: list[Seat], monitor: Monitor
    ) -> None:
        self._launcher, self._settings, self._idle_seconds = launcher, settings, idle_seconds
        self.seats, self._monitor = seats, monitor
        self.homes = Homes(seats)
        self.poller = zmq.Poller()
        self.stopping = False
        self._suspects = Suspects()
        self._serials = count(1)
        self._next_second = 0.0

    def workers(self) -> Iterable[Worker]:
        return (seat.worker for seat in self.seats if seat.worker)

    def fill_seats(self, needed: bool) -> None:
        for number, seat in enumerate(self.seats):
            if seat.worker is None and (worker := self._launcher.take(number, needed)):
                seat.worker = worker
                self.poller.register(worker.socket, zmq.POLLIN)
                self.poller.register(worker.lifeline, zmq.POLLIN)
                log.info("worker started", worker=worker.pid, host=worker.door.host)

    def dispatch(self, header: codec.Header, frame: bytes, body: bytes, answer: Answer) -> None:
        """`frame` is the header as it came."""
        name, homes = header.space, self.homes
        self._suspects.check(header, body)
        home = homes.all.get(name) or self._place(header)
        if home.lobby:
            home.lobby.add(next(self._serials).to_bytes(8), Pending(header, body, answer, time.monotonic()))
            return
        shards = homes.shards.get(name)
        if shards is None or header.operation == "reshard" or (shards > 1 and home.roster is None):
            self._send_roster(name, home)
        self.send(home.seat, header, frame, body, answer)

    def send(self, seat: Seat, header: codec.Header, frame: bytes, body: bytes, answer: Answer) -> None:
        assert seat.worker
        serial = next(self._serials).to_bytes(8)
        seat.add(serial, Pending(header, body, answer, time.monotonic()))
        sockets.send(seat.worker.socket, serial, frame, body)

    def attend(self, ready: Container[object]) -> None:
        for seat in self.seats:
            if seat.worker and seat.worker.socket in ready:
                self._relay(seat, seat.worker)
            elif seat.worker and seat.worker.lifeline in ready:
                self._bury(seat, seat.worker)
        if (now := time.monotonic()) >= self._next_second:
            self._next_second = now + 0.9
            self._each_second()

    def _place(self, header: codec.Header) -> Home:
        if not (header.space in self.homes.shards or header.operation == "open"):
            raise no_space(header.space)
        self.fill_seats(True)
        if not (seats := self.homes.rank()):
            raise UnavailableError("the daemon has no worker", "wait for Ray to start one")
        home = self.homes.all[header.space] = Home(seats[0])
        return home

    def _send_roster(self, name: str, home: Home) -> None:
        self.fill_seats(True)
        roster = [seat for seat in self.homes.rank() if seat is not home.seat]
        doors = [seat.worker.door for seat in roster if seat.worker]
        self._notify(home.seat, name, "roster", lambda header, body: None, doors=doors)
        home.roster = roster

    def _notify(self, seat: Seat, name: str, notice: str, answer: Answer, **arguments: object) -> None:
        header = codec.Header(1, name, notice)
        self.send(seat, header, *codec.encode_request(header, arguments), answer)

    def _relay(self, seat: Seat, worker: Worker) -> None:
        socket = worker.socket
        for turn in range(TURN):
            if turn and not sockets.is_readable(socket):
                break
            before = seat.heard
            request, header, body = seat.pop(socket.recv()), socket.recv(), socket.recv()
            name, operation = request.header.space, request.header.operation
            succeeded = codec.is_success(header)
            if (home := self.homes.all.get(name)) and operation not in ("roster", "unload"):
                home.used = seat.heard
                home.worked += 0 if operation == "poll" else seat.heard - max(before, request.sent)
                if not (succeeded and home.loaded) or operation in ("open", "reshard", "drop_space"):
                    self._note(home, request, body, succeeded)
            if operation not in ("roster", "unload"):
                self._suspects.acquit(request, succeeded)
            self._monitor.count(operation, seat.heard - request.sent, succeeded)
            request.answer(header, body)

    def _note(self, home: Home, request: Pending, body: bytes, succeeded: bool) -> None:
        """Learn from a reply what has become of a space."""
        name, operation, shards = request.header.space, request.header.operation, self.homes.shards
        if operation == "drop_space" if succeeded else body == codec.encode_error(1, no_space(name))[1]:
            if shards.pop(name, None):
                log.info("space dropped", space=name)
            home.loaded = False
            if not (home.lobby or any(each.header.space == name for each in home.seat.pending.values())):
                del self.homes.all[name]
        elif succeeded and (name in shards or operation == "open"):
            pid = home.seat.worker and home.seat.worker.pid
            if operation == "open" and name not in shards:
                log.info("space created", space=name, worker=pid)
            elif not home.loaded:
                log.info("space loaded", space=name, worker=pid, seconds=round(home.seat.heard - request.sent, 3))
            if operation in ("open", "reshard"):
                shards[name] = codec.unpack(body)["shards"]
            home.loaded = True
            self.homes.due.pop(name, None)

    def _each_second(self) -> None:
        patience = 2 * self._settings.limits.seconds + messages.MAX_WAIT_SECONDS
        for seat in self.seats:  # a worker stops any request at the time limit, and answers a poll within its wait
            if seat.worker and seat.pending and time.monotonic() - seat.heard > patience:
                seat.worker.kill()
        if self.stopping:
            return
        self.fill_seats(False)
        self.homes.measure()
        for name in self.homes.take_due():
            self._wake(name)
        if self._settings.data:
            for name in self.homes.idle(self._idle_seconds or math.inf):
                self._unload(name, idle=self._idle_seconds)
            for name, seconds in self.homes.crowding():
                self._unload(name, crowded=seconds)

    def _wake(self, name: str) -> None:
        def answer(header: bytes, body: bytes) -> None:
            if isinstance(codec.decode_reply(header, body)[1], UnavailableError):
                self.homes.schedule(name, 0)

        header = codec.Header(1, name, "wake")
        self._dispatch_anew(Pending(header, codec.encode_body({}), answer, 0))

    def _unload(self, name: str, **reason: object) -> None:
        home = self.homes.all[name]

        def answer(header: bytes, body: bytes) -> None:
            due: Any = codec.decode_reply(header, body)[1]
            lobby, home.lobby = home.lobby, None
            home.settled = time.monotonic()
            if isinstance(due, int):
                log.info("space unloaded", space=name, reason=next(iter(reason)))
                self.homes.all.pop(name, None)
                self.homes.schedule(name, due)
            elif "idle" in reason:
                home.used = home.settled
            for request in lobby.pending.values() if lobby else ():
                self._dispatch_anew(request)

        with suppress(UnavailableError):
            self._notify(home.seat, name, "unload", answer, **reason)
            home.lobby = Seat()

    def _dispatch_anew(self, request: Pending) -> None:
        try:
            self.dispatch(request.header, codec.encode_header(request.header), request.body, request.answer)
        except Error as error:
            request.answer(*codec.encode_error(request.header.id, error))

    def _bury(self, seat: Seat, worker: Worker) -> None:
        self.poller.unregister(worker.socket)
        self.poller.unregister(worker.lifeline)
        (status, doing), seat.worker = worker.stop(), None
        serial, phase, space = doing or (seat.oldest(), "", "")
        self._suspects.note_death(seat, serial, phase, space)
        if status or not self.stopping:
            seat.restarts += 1
            if request := seat.pending.get(serial):
                phase, space = request.header.operation, request.header.space
            log.error("worker died", worker=worker.pid, status=status, doing=phase, space=space)
        self.homes.vacate(seat, bool(self._settings.data))
        lost = UnavailableError("the worker of this space ended", "send the request again")
        for request in [seat.pop(key) for key in list(seat.pending)]:
            request.answer(*codec.encode_error(request.header.id, lost))
