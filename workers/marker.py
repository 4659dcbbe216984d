"""What a worker is doing, in memory that it shares with the gateway, which reads it if the worker dies."""

import mmap
from typing import Literal

SIZE = 1024
Phase = Literal["recovery", "commit", "upkeep"]
Doing = tuple[bytes, str, str]
"""The serial of a request, a phase and a space; each is zero or empty if there is none."""


class Marker:
    """Eight bytes for the serial of a request, and then a phase and a space as text that ends with a zero."""

    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, SIZE)

    def request(self, serial: bytes) -> None:
        self._memory[:9] = serial + b"\0"

    def space(self, phase: Phase, name: str) -> None:
        """Work on a space that is no one request's doing. Upkeep is ticks, checkpoints and the encoding of uploads."""
        note = bytes(8) + f"{phase} {name}\0".encode()
        self._memory[: len(note)] = note

    def clear(self) -> None:
        self.request(bytes(8))

    def read(self) -> Doing:
        phase, _, name = self._memory[8:].partition(b"\0")[0].decode(errors="replace").partition(" ")
        return self._memory[:8], phase, name
