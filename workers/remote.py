"""The data folder as a worker on another machine uses it: each call goes to a keeper beside the gateway.

A call is a method of `keeper.Keeper` with its arguments. It gets a RESULT or a REFUSAL, perhaps after QUESTIONs, each
of which names one of the functions that the call was given, and is answered in the same way.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from lemmalog.errors import Error, StorageError, failure
from lemmalog.protocol import codec
from lemmalog.sockets import Socket
from lemmalog.space.log import Record
from lemmalog.storage.database import Header
from lemmalog.storage.spaces import Warn

RESULT, REFUSAL, QUESTION = range(3)


def answer(socket: Socket, call: Callable[[], object]) -> None:
    """Send the outcome of a call. The other side waits for it, so it gets one whatever happens."""
    try:
        message = codec.pack((RESULT, call()))
    except Error as error:
        message = codec.pack((REFUSAL, codec.error_fields(error)))
    except MemoryError:
        message = codec.pack((REFUSAL, codec.error_fields(StorageError("out of memory", "add some"))))
    except Exception as error:
        socket.send(codec.pack((REFUSAL, codec.error_fields(failure("log", error)))))
        raise
    socket.send(message)


def outcome(kind: int, content: Any) -> Any:
    if kind == REFUSAL:
        raise codec.decode_outcome(False, content)
    return content


class RemoteFolder:
    def __init__(self, socket: Socket) -> None:
        self._socket = socket

    def exists(self, name: str) -> bool:
        return bool(self.call("exists", name))

    def create(self, name: str, bare: bool, clock: int | None, shards: int) -> None:
        self.call("create", name, bare, clock, shards)

    def open(self, name: str, history: int, warn: Warn) -> "RemoteStore":
        """The keeper logs the warnings itself."""
        return RemoteStore(self, name, history)

    def drop(self, name: str, epoch: int) -> None:
        self.call("drop", name, epoch)

    def call(self, method: str, *arguments: object, **questions: Callable[[], object]) -> Any:
        self._socket.send(codec.pack((method, arguments)))
        while (reply := codec.unpack(self._socket.recv(), trusted=True))[0] == QUESTION:
            answer(self._socket, questions[reply[1]])
        return outcome(*reply)


class RemoteStore:
    largest = sys.maxsize

    def __init__(self, folder: RemoteFolder, name: str, history: int) -> None:
        self._call, self._name = folder.call, name
        path, header = self._call("open", name, history)
        self.path, self.header = Path(path), Header(*header)
        self._is_review_due = True

    def recover(self) -> Iterator[Record]:
        while records := self._call("read", self._name):
            yield from (Record(*fields) for fields in records)

    def amend(self, shards: int, due: int) -> None:
        self._call("amend", self._name, shards, due)
        self.header = self.header._replace(shards=shards, due=due)

    def append(self, records: Sequence[Record], urgent: bool, erasing: bool = False) -> None:
        self._is_review_due = self._call("append", self._name, records, urgent, erasing)

    def scrub(self, checkpoint: Callable[[], Record]) -> None:
        self._call("scrub", self._name, checkpoint=checkpoint)

    def since(self, epoch: int) -> Sequence[Record] | None:
        records = self._call("since", self._name, epoch)
        return None if records is None else [Record(*fields) for fields in records]

    def maintain(self, live: Callable[[], int], checkpoint: Callable[[], Record]) -> None:
        if self._is_review_due:
            self._is_review_due = False
            self._call("maintain", self._name, live=live, checkpoint=checkpoint)

    def bytes(self) -> int:
        return int(self._call("bytes", self._name))

    def close(self) -> None:
        self._call("close", self._name)
