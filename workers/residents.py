"""The spaces that a worker holds. With a data folder, each is recovered from it when it is first asked for."""

import time
from collections.abc import Callable
from pathlib import Path

from lemmalog.dataflow.graph import Graph
from lemmalog.errors import StorageError, no_space
from lemmalog.limits import Limits
from lemmalog.logs import log
from lemmalog.memory.builtin import new_space
from lemmalog.space.space import Space
from lemmalog.storage import spaces
from lemmalog.storage.folder import new_instance


class Residents:
    """`recovering` is called with the name of a space before the long work of reading it back."""

    def __init__(self, folder: Path | None, limits: Limits, recovering: Callable[[str], object]) -> None:
        self._folder, self._limits, self._recovering = folder, limits, recovering
        self.spaces: dict[str, Space] = {}
        self.instances: dict[Space, str] = {}

    def find(self, name: str) -> Space:
        if name not in self.spaces:
            if not (self._folder and spaces.exists(self._folder, name)):
                raise no_space(name)
            self._recover(self._folder, name)
        return self.spaces[name]

    def open(self, name: str, bare: bool, clock: int | None) -> Space:
        if name in self.spaces:
            return self.spaces[name]
        if not self._folder:
            # Nothing remembers the epochs of an earlier space of this name, but they were below the microseconds.
            self._add(name, new_space(Graph(self._limits), bare, clock, time.time_ns() // 1000), new_instance())
        elif not spaces.exists(self._folder, name):
            spaces.create(self._folder, name, bare, clock)
        return self.find(name)

    def name_of(self, space: Space) -> str:
        return next(name for name, each in self.spaces.items() if each is space)

    def drop(self, name: str) -> None:
        space = self.spaces.pop(name)
        del self.instances[space]
        space.close()
        if self._folder:
            spaces.drop(self._folder, name, space.transactions.epoch)

    def close(self) -> None:
        for space in self.spaces.values():
            space.close()

    def _recover(self, folder: Path, name: str) -> None:
        def warn(error: StorageError) -> None:
            log.warning("storage failed", space=name, cause=error.cause)

        self._recovering(name)
        space, instance = spaces.recover(folder, name, self._limits, warn)
        self._add(name, space, instance)
        if suspended := [each["batch"] for each in space.status()["suspended"]]:
            log.warning("batches suspended", space=name, batches=suspended)

    def _add(self, name: str, space: Space, instance: str) -> None:
        self.spaces[name] = space
        self.instances[space] = instance
