"""The gateway's dealings with its workers: sends each request to its space's, relays the replies, and moves spaces."""

import math
import time
from collections import deque
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import zmq

from lemmalog import sockets
from lemmalog.daemon.homes import Home, Homes
from lemmalog.daemon.overview import Monitor
from lemmalog.daemon.seats import Pending, Seat, Suspects
from lemmalog.errors import Error, UnavailableError, absent_shard, lost_shard, no_space
from lemmalog.logs import log
from lemmalog.protocol import codec, messages
from lemmalog.workers.launcher import Launcher, Settings, Worker

TURN = 64  # messages from one socket before the others get theirs
Answer = Callable[[bytes, bytes], object]

_SHARDING = ("open", "reshard")  # which may start shards, and tell their number
_CHORES = ("roster", "ping", "unload")  # the notices that are no use of a space


def _ignore(header: bytes, body: bytes) -> None:
    pass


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
        self._sleepers: deque[str] = deque()
        self._waking = 0

    def workers(self) -> Iterable[Worker]:
        return (seat.worker for seat in self.seats if seat.worker)

    def fill_seats(self, needed: bool) -> None:
        """If one is `needed`, this raises unless there is at least one worker."""
        failure = UnavailableError("the daemon has no worker", "wait for one to start")
        for number, seat in enumerate(self.seats):
            try:
                worker = None if seat.worker else self._launcher.take(number, needed)
            except UnavailableError as error:
                log.error("worker not started", cause=error.cause)
                worker, failure = None, error
            if worker:
                seat.worker = worker
                self.poller.register(worker.socket, zmq.POLLIN)
                self.poller.register(worker.lifeline, zmq.POLLIN)
                log.info("worker started", worker=worker.pid, host=worker.door.host)
        if needed and not any(self.workers()):
            raise failure

    def dispatch(self, header: codec.Header, frame: bytes, body: bytes, answer: Answer) -> None:
        """`frame` is the header as it came."""
        name, homes = header.space, self.homes
        self._suspects.check(header, body)
        home = homes.all.get(name) or self._place(header)
        if home.lobby:
            home.lobby.add(next(self._serials).to_bytes(8), Pending(header, body, answer, time.monotonic()))
            return
        if header.operation in _SHARDING or (not home.told and homes.shards.get(name, 1) > 1):
            self._send_roster(name, home, keep=home.loaded and header.operation != "reshard")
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
        elif self._sleepers:
            self._wake_some()

    def _place(self, header: codec.Header) -> Home:
        if not (header.space in self.homes.shards or header.operation == "open"):
            raise no_space(header.space)
        self.fill_seats(True)
        return self.homes.enter(header.space, self.homes.rank()[0])

    def _send_roster(self, name: str, home: Home, keep: bool) -> None:
        """With `keep`, the shards are where the old one says, so that only grows."""
        self.fill_seats(True)
        seats = dict.fromkeys([*(home.roster if keep else ()), *self.homes.rank()])
        roster = {seat: seat.worker.door for seat in seats if seat.worker and seat is not home.seat}
        self._notify(home.seat, name, "roster", _ignore, doors=list(roster.values()))
        home.roster, home.told = list(roster), True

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
            operation, succeeded = request.header.operation, codec.is_success(header)
            if operation not in _CHORES and (home := self.homes.all.get(request.header.space)):
                home.used = seat.heard
                home.worked += 0 if operation == "poll" else seat.heard - max(before, request.sent)
                if not succeeded:
                    self._note_refusal(home, request, codec.decode_reply(header, body)[1])
                else:
                    self._suspects.acquit(request, True)
                    if not home.loaded or operation in _SHARDING or operation == "drop_space":
                        self._note_result(home, request, body)
            self._monitor.count(operation, seat.heard - request.sent, succeeded)
            request.answer(header, body)

    def _note_result(self, home: Home, request: Pending, body: bytes) -> None:
        name, operation, shards = request.header.space, request.header.operation, self.homes.shards
        pid = home.seat.worker and home.seat.worker.pid
        if operation == "drop_space":
            self._forget(name, home)
        elif name in shards or operation == "open":
            if name not in shards:
                log.info("space created", space=name, worker=pid)
            elif not home.loaded:
                log.info("space loaded", space=name, worker=pid, seconds=round(home.seat.heard - request.sent, 3))
            if operation in _SHARDING:
                shards[name] = codec.unpack(body)["shards"]
            home.loaded = True
            self.homes.due.pop(name, None)

    def _note_refusal(self, home: Home, request: Pending, error: Error) -> None:
        name, is_lost = request.header.space, error.cause == lost_shard().cause
        if is_lost:
            self._suspects.strike(request)
        elif not isinstance(error, UnavailableError):
            self._suspects.acquit(request, False)
        if is_lost or error.cause == absent_shard().cause:
            for seat in set(self.homes.seats_of(name)) - {home.seat}:  # one that is frozen then counts as silent
                if seat.worker and not seat.pending:
                    self._notify(seat, name, "ping", _ignore)
            home.roster, home.told = (), False
        if is_lost or request.header.operation == "reshard":  # its worker may have unloaded it
            self.homes.schedule(name, 0)
        home.told &= home.loaded
        if name not in self.homes.shards or error.cause == no_space(name).cause:
            self._forget(name, home)

    def _forget(self, name: str, home: Home) -> None:
        if self.homes.shards.pop(name, None):
            log.info("space dropped", space=name)
        home.loaded = False
        if not any(request.header.space == name for request in home.seat.pending.values()):
            self.homes.leave(name)

    def _each_second(self) -> None:
        patience = 2 * self._settings.limits.seconds + messages.MAX_WAIT_SECONDS
        for seat in self.seats:  # a worker stops any request at the time limit, and answers a poll within its wait
            if seat.worker and seat.pending and time.monotonic() - seat.heard > patience:
                seat.worker.kill()
        if self.stopping:
            return
        self.fill_seats(False)
        self.homes.measure()
        self._sleepers += self.homes.take_due()
        self._wake_some()
        if self._settings.data:
            for name in self.homes.idle(self._idle_seconds or math.inf):
                self._unload(name, idle=self._idle_seconds)
            for name, seconds in self.homes.crowding():
                self._unload(name, crowded=seconds)

    def _wake_some(self) -> None:
        """Only a few at a time, so that clients' requests do not wait behind thousands."""
        while self._sleepers and self._waking < len(self.seats) and not self.stopping:
            name = self._sleepers.popleft()
            header = codec.Header(1, name, "wake")
            try:
                self.dispatch(header, *codec.encode_request(header, {}), partial(self._note_waking, name))
                self._waking += 1
            except Error as error:
                self._note_failed_waking(name, error)

    def _note_waking(self, name: str, header: bytes, body: bytes) -> None:
        if error := codec.decode_reply(header, body)[1]:
            self._note_failed_waking(name, error)
        self._waking -= 1

    def _note_failed_waking(self, name: str, error: Error) -> None:
        if isinstance(error, UnavailableError):
            self.homes.schedule(name, 0)
        else:  # it is tried again when it has been idle
            log.warning("space not loaded", space=name, cause=error.cause)

    def _unload(self, name: str, **reason: object) -> None:
        home = self.homes.all[name]

        def answer(header: bytes, body: bytes) -> None:
            due: Any = codec.decode_reply(header, body)[1]
            lobby, home.lobby = home.lobby, None
            home.settled = time.monotonic()
            if isinstance(due, int):
                log.info("space unloaded", space=name, reason=next(iter(reason)))
                self.homes.leave(name)
                self.homes.schedule(name, due)
            elif "idle" in reason:
                home.used = home.settled
            for request in lobby.pending.values() if lobby else ():
                try:
                    self.dispatch(request.header, codec.encode_header(request.header), request.body, request.answer)
                except Error as error:
                    request.answer(*codec.encode_error(request.header.id, error))

        with suppress(UnavailableError):
            self._notify(home.seat, name, "unload", answer, **reason)
            home.lobby = Seat()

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
