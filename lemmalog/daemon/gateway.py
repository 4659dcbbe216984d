"""Routes each request to the worker that holds its space, and the replies back. It reads only their headers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import structlog
import zmq

from lemmalog.errors import Error, LimitError, ProtocolError, UnavailableError, UsageError
from lemmalog.protocol import codec, messages
from lemmalog.workers.process import Worker

MAX_IN_FLIGHT = 100_000
_log = structlog.get_logger()


@dataclass(eq=False)
class _Seat:
    """The place of one worker. After the worker dies, it is empty until a space needs it."""

    worker: Worker | None = None
    spaces: set[str] = field(default_factory=set)
    in_flight: Counter[tuple[bytes, int]] = field(default_factory=Counter)


class Gateway:
    def __init__(self, router: zmq.Socket[bytes], workers: int, spawn: Callable[[], Worker]) -> None:
        self._router = router
        self._spawn = spawn
        self._seats = [_Seat() for _ in range(workers)]
        self._homes: dict[str, _Seat] = {}
        """A name keeps its seat when its space is dropped, since that worker knows the space's last epoch."""
        self._poller = zmq.Poller()
        self._poller.register(router, zmq.POLLIN)

    def run(self, stop: int) -> None:
        """Serve until the file descriptor `stop` is readable, and then stop the workers."""
        self._poller.register(stop, zmq.POLLIN)
        try:
            for seat in self._seats:
                self._worker(seat)
            while stop not in (ready := dict(self._poller.poll())):
                for seat in self._seats:
                    if seat.worker and seat.worker.socket in ready:
                        self._relay(seat, seat.worker.socket.recv_multipart())
                    elif seat.worker and seat.worker.lifeline in ready:
                        self._bury(seat, seat.worker)
                if self._router in ready:
                    self._route(self._router.recv_multipart())
        finally:
            for seat in self._seats:
                if seat.worker:
                    seat.worker.stop()

    def _route(self, frames: list[bytes]) -> None:
        route, number = frames[0], 0
        try:
            header = codec.decode_header(frames[1])
            number = header.id
            if len(frames) != 3:
                raise ProtocolError(f"a request has {len(frames) - 1} frames", "send a header and a body")
            messages.check_operation(header.operation)
            if header.operation == "spaces":
                names = sorted(name for seat in self._seats for name in seat.spaces)
                self._reply([route, *codec.encode_reply(number, names)])
            else:
                self._forward(header, frames)
        except Error as error:
            _log.debug("refused", error=type(error).__name__)
            self._reply([route, *codec.encode_error(number, error)])

    def _forward(self, header: codec.Header, frames: list[bytes]) -> None:
        name = header.space
        seat = self._homes.get(name)
        if seat and len(seat.in_flight) >= MAX_IN_FLIGHT:
            raise LimitError(f"{MAX_IN_FLIGHT:,} requests wait for the worker", "wait for replies before sending more")
        if header.operation in ("open", "drop_space"):  # the worker must not refuse what the gateway has noted
            messages.check_space_name(name)
            messages.check_arguments(header.operation, codec.unpack(frames[2]))
        if header.operation == "open" and not (seat and name in seat.spaces):
            seat = self._homes.setdefault(name, min(self._seats, key=lambda seat: len(seat.spaces)))
            seat.spaces.add(name)
            _log.info("space created", space=name, worker=self._worker(seat).pid)
        if not seat or name not in seat.spaces:
            cause = f"there is no space {name!r}: it was dropped, or lost with its daemon or worker, or never made"
            raise UsageError(cause, "connect again to make a new one")
        if header.operation == "drop_space":
            seat.spaces.remove(name)
            _log.info("space dropped", space=name)
        seat.in_flight[frames[0], header.id] += 1
        self._worker(seat).socket.send_multipart(frames)

    def _relay(self, seat: _Seat, frames: list[bytes]) -> None:
        request = frames[0], codec.unpack(frames[1])[1]
        if (same := seat.in_flight.pop(request, 1)) > 1:
            seat.in_flight[request] = same - 1
        self._reply(frames)

    def _reply(self, frames: list[bytes]) -> None:
        try:
            self._router.send_multipart(frames, zmq.DONTWAIT)
        except zmq.Again:
            _log.warning("reply dropped", reason="the client does not read")
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise

    def _worker(self, seat: _Seat) -> Worker:
        if seat.worker is None:
            seat.worker = self._spawn()
            self._poller.register(seat.worker.socket, zmq.POLLIN)
            self._poller.register(seat.worker.lifeline, zmq.POLLIN)
            _log.info("worker started", worker=seat.worker.pid)
        return seat.worker

    def _bury(self, seat: _Seat, worker: Worker) -> None:
        self._poller.unregister(worker.socket)
        self._poller.unregister(worker.lifeline)
        _log.error("worker died", worker=worker.pid, status=worker.stop(), spaces=sorted(seat.spaces))
        lost = UnavailableError("the worker that held this space died, and the space with it", "connect again")
        for route, number in seat.in_flight:
            self._reply([route, *codec.encode_error(number, lost)])
        seat.worker = None
        seat.spaces.clear()
        seat.in_flight.clear()
