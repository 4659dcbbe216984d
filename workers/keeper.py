"""Keeps the logs of one worker that runs on another machine. remote.py is that worker's side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lemmalog.errors import StorageError, UnavailableError
from lemmalog.protocol import codec
from lemmalog.sockets import Socket
from lemmalog.space.log import Record
from lemmalog.storage.spaces import Folder
from lemmalog.storage.store import Store
from lemmalog.workers.remote import QUESTION, answer, outcome
from lemmalog.workers.residents import warner

_CHANGES_PER_READ = 10_000


class Keeper:
    """`receive` waits for the next message on the socket, and gives None once the worker is to be given up."""

    def __init__(self, folder: Path, socket: Socket, receive: Callable[[], bytes | None]) -> None:
        self._socket, self._receive, self._folder = socket, receive, Folder(folder)
        self.exists, self.create, self.drop = self._folder.exists, self._folder.create, self._folder.drop
        self._stores: dict[str, Store] = {}
        self._unread: dict[str, Iterator[Record]] = {}

    def serve(self) -> None:
        """When this returns, the worker can write no more, and another may open its files."""
        try:
            while (message := self._receive()) is not None:
                method, arguments = codec.unpack(message, trusted=True)
                answer(self._socket, partial(getattr(self, method), *arguments))
        finally:
            for name in list(self._stores):
                with suppress(StorageError):
                    self.close(name)

    def open(self, name: str, history: int) -> object:
        store = self._stores[name] = self._folder.open(name, history, warner(name))
        self._unread[name] = store.recover()
        return str(store.path), store.header

    def read(self, name: str) -> list[Record]:
        """The next records of a recovery."""
        records, size = [], 0
        while size < _CHANGES_PER_READ and (record := next(self._unread[name], None)):
            records.append(record)
            size += record.size + 1
        return records

    def amend(self, name: str, shards: int, due: int) -> None:
        self._stores[name].amend(shards, due)

    def append(self, name: str, records: Sequence[Any], urgent: bool, erasing: bool) -> bool:
        """Returns whether `maintain` has anything to do."""
        self._stores[name].append([Record(*fields) for fields in records], urgent, erasing)
        return self._stores[name].is_review_due()

    def scrub(self, name: str) -> None:
        self._stores[name].scrub(self._checkpoint)

    def since(self, name: str, epoch: int) -> Sequence[Record] | None:
        return self._stores[name].since(epoch)

    def maintain(self, name: str) -> None:
        self._stores[name].maintain(partial(self._ask, "live"), self._checkpoint)

    def bytes(self, name: str) -> int:
        return self._stores[name].bytes()

    def close(self, name: str) -> None:
        self._unread.pop(name, None)
        if store := self._stores.pop(name, None):
            store.close()

    def _checkpoint(self) -> Record:
        return Record(*self._ask("checkpoint"))

    def _ask(self, question: str) -> Any:
        self._socket.send(codec.pack((QUESTION, question)))
        if (message := self._receive()) is None:
            raise UnavailableError("the worker ended", "send the request again")
        return outcome(*codec.unpack(message, trusted=True))
