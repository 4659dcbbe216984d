"""A call to the daemon: a generator that yields requests, and is sent their results or thrown their errors.

Calls do no I/O. The blocking and asyncio interfaces differ only in how they drive them. A call that yields a number
asks its driver to pause for so many seconds, and one that yields a function, to run that slow work.
"""

import time
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from lemmalog.errors import Error, UnavailableError
from lemmalog.protocol import codec

_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.5


class Request(NamedTuple):
    space: str
    operation: str
    arguments: dict[str, Any]
    sociable: bool = False
    """Whether it is an `apply` that may travel in a bundle with others."""

    def encode(self, number: int) -> tuple[bytes, bytes]:
        return codec.encode_request(codec.Header(number, self.space, self.operation), self.arguments)


Result = TypeVar("Result")
Call = Generator[Request | float | Callable[[], Any], Any, Result]


def drive(call: Call[Result], exchange: Callable[[Any], Any]) -> Result:
    """Run a call to its end, blocking."""
    try:
        step = next(call)
        while True:
            try:
                result = exchange(step)
            except Error as error:
                step = call.throw(error)
            else:
                step = call.send(result)
    except StopIteration as done:
        value: Result = done.value
        return value
    finally:
        call.close()


def ask(request: Request) -> Call[Any]:
    return (yield request)


def persist(attempt: Callable[[], Call[Result]], patience: float) -> Call[Result]:
    """Make the attempt again while the daemon is unavailable, for `patience` seconds from the first failure."""
    deadline, pause = None, _FIRST_PAUSE
    while True:
        try:
            return (yield from attempt())
        except UnavailableError:
            deadline = deadline or time.monotonic() + patience
            if time.monotonic() >= deadline:
                raise
        yield min(pause, max(deadline - time.monotonic(), 0.0))
        pause = min(1.5 * pause, _LONGEST_PAUSE)
