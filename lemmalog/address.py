"""Where a daemon listens, and where its data is by default."""

import os
import re
import reprlib
import zlib
from pathlib import Path

from lemmalog.errors import UsageError

OWNER = "owner"
"""The file in a data folder that lists the addresses of the daemon that has it open."""
_IPC = "ipc://"
_HOME_SOCKET = f"{_IPC}~/.lemmalog/daemon.sock"
_TCP = re.compile(r"tcp://[^\s/;]+:[0-9]{1,5}")
_MAX_PATH = 103  # a socket's path on macOS; Linux allows 107 bytes


def is_tcp(address: object) -> bool:
    return isinstance(address, str) and _TCP.fullmatch(address) is not None


def resolve(address: str | None) -> str:
    """The address in full. The default is `LEMMALOG_ADDRESS`, or else a socket in the user's home folder."""
    if address is None:
        address = os.environ.get("LEMMALOG_ADDRESS") or _HOME_SOCKET
    if is_tcp(address):
        return address
    path = address.removeprefix(_IPC) if isinstance(address, str) else ""
    # An abstract socket (@name) has no file permissions, so any user could reach it.
    if path == address or path[:1] in ("", "@", "*") or "\0" in path:
        raise UsageError(f"{reprlib.repr(address)} is not an address", "write ipc:///path/to/socket or tcp://host:port")
    absolute = Path(os.path.abspath(os.path.expanduser(path)))
    if len(os.fsencode(absolute)) > _MAX_PATH:
        raise UsageError(f"the path {absolute} has more than {_MAX_PATH} bytes", "choose a shorter ipc:// address")
    return address_of(absolute)


def socket_path(resolved: str) -> Path:
    return Path(resolved.removeprefix(_IPC))


def address_of(path: Path) -> str:
    return f"{_IPC}{path}"


def default_data(*resolved: str) -> Path:
    """The folder beside the first socket file among these addresses, or beside the default one."""
    local = next((address for address in (*resolved, resolve(None)) if not is_tcp(address)), _HOME_SOCKET)
    return Path(str(socket_path(resolve(local))).removesuffix(".sock") + ".data")


def locate(folder: str | os.PathLike[str]) -> Path:
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder) or "\0" in os.fspath(folder):
        raise UsageError(f"{folder!r} is not the path of a folder", "pass a path, such as ~/.lemmalog/data")
    return Path(os.path.abspath(os.path.expanduser(folder)))


def data_folder(data: str | None) -> Path | None:
    """The folder that a command is told to use, by its option or else by `LEMMALOG_DATA`."""
    data = os.environ.get("LEMMALOG_DATA") or None if data is None else data
    return None if data is None else locate(data)


def private_address(folder: Path) -> str:
    """For the daemon of a folder, whose own path may be too long for a socket."""
    if folder == default_data(home := resolve(_HOME_SOCKET)):
        return home
    path = os.fsencode(os.path.realpath(folder))
    return resolve(f"{_IPC}~/.lemmalog/{zlib.crc32(path):08x}{zlib.adler32(path):08x}.sock")
