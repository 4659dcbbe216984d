"""Where the daemon listens."""

import os
import reprlib
from pathlib import Path

from lemmalog.errors import UsageError

_SCHEME = "ipc://"
_MAX_PATH = 103  # a socket's path on macOS; Linux allows 107 bytes


def socket_path(address: str | None) -> Path:
    """The socket at an address. The default is `LEMMALOG_ADDRESS`, or else one in the user's home folder."""
    if address is None:
        address = os.environ.get("LEMMALOG_ADDRESS") or f"{_SCHEME}~/.lemmalog/daemon.sock"
    path = address.removeprefix(_SCHEME) if isinstance(address, str) else ""
    # Abstract sockets (@name) and TCP have no file permissions, so any user could reach them.
    if path == address or path[:1] in ("", "@", "*") or "\0" in path:
        raise UsageError(f"{reprlib.repr(address)} is not the address of a socket file", "write ipc:///path/to/socket")
    absolute = Path(os.path.abspath(os.path.expanduser(path)))
    if len(os.fsencode(absolute)) > _MAX_PATH:
        raise UsageError(f"the path {absolute} has more than {_MAX_PATH} bytes", "choose a shorter ipc:// address")
    return absolute


def address_of(path: Path) -> str:
    return f"{_SCHEME}{path}"
