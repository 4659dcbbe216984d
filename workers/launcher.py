"""What the gateway needs of its workers, wherever they run."""

from pathlib import Path
from typing import NamedTuple, Protocol

from lemmalog.limits import Limits
from lemmalog.sockets import Socket
from lemmalog.workers.marker import Doing
from lemmalog.workers.network import Door


class Settings(NamedTuple):
    limits: Limits
    log_level: str
    data: Path | None
    lock: int | None
    """The descriptor that owns the data folder. Whatever writes there holds it, so no other daemon starts meanwhile."""


class Worker(Protocol):
    socket: Socket
    """Requests can be sent on it at once."""
    lifeline: int
    """A descriptor that becomes readable when the worker has ended, or at least can write no log any more."""
    door: Door
    """Where it takes invitations to hold a shard."""
    pid: int

    def finish(self) -> None:
        """Have it close its spaces and end."""

    def kill(self) -> None:
        """Have it end, without waiting for that."""

    def stop(self) -> tuple[int | None, Doing | None]:
        """End it if it still runs. Returns its exit status and what it was doing, as far as they are known."""


class Launcher(Protocol):
    """Keeps a fixed number of seats supplied with workers."""

    seats: int

    def take(self, seat: int, needed: bool) -> Worker | None:
        """A new worker for a seat that is empty, if one is there or, when it is `needed`, can be had at once."""
