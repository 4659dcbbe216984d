"""What a worker is doing, in memory that it shares with the gateway, which reads it if the worker dies."""

import mmap
import struct

SIZE = 1024
_LAYOUT = struct.Struct("<QH")


class Marker:
    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, SIZE)

    def request(self, serial: bytes) -> None:
        self._memory[: _LAYOUT.size] = serial + b"\0\0"

    def space(self, name: str) -> None:
        """Work on a space that is no one request's doing: a recovery, a tick or a checkpoint."""
        encoded = name.encode()
        self._memory[: _LAYOUT.size + len(encoded)] = _LAYOUT.pack(0, len(encoded)) + encoded

    def clear(self) -> None:
        self._memory[: _LAYOUT.size] = bytes(_LAYOUT.size)

    def read(self) -> tuple[bytes, str]:
        """The serial of the request, and the name of the space; each is zero or empty if there is none."""
        length = _LAYOUT.unpack_from(self._memory)[1]
        return self._memory[:8], self._memory[_LAYOUT.size : _LAYOUT.size + length].decode(errors="replace")
