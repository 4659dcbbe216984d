"""A call to the daemon: a generator that yields requests, and is sent their results or thrown their errors.

Calls do no I/O. The blocking and asyncio interfaces differ only in how they drive them.
"""

from collections.abc import Generator
from typing import Any, NamedTuple, TypeVar

from lemmalog.protocol import codec


class Request(NamedTuple):
    space: str
    operation: str
    arguments: dict[str, Any]

    def encode(self, number: int) -> list[bytes]:
        return codec.encode_request(codec.Header(number, self.space, self.operation), self.arguments)


Result = TypeVar("Result")
Call = Generator[Request, Any, Result]
