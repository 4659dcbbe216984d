"""CURVE keys, which are written in hexadecimal."""

import os
import re
import reprlib
from pathlib import Path
from typing import NamedTuple

import zmq
from zmq.utils import z85

from lemmalog.errors import UsageError


class KeyPair(NamedTuple):
    public: bytes
    secret: bytes


def new_pair() -> KeyPair:
    return KeyPair(*map(z85.decode, zmq.curve_keypair()))


def generate(path: Path) -> KeyPair:
    """Make a key, and write it to a new file that only this user can read."""
    pair = new_pair()
    try:
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f'public = "{pair.public.hex()}"\nsecret = "{pair.secret.hex()}"\n')
    except OSError as error:
        raise UsageError(
            f"cannot create {path}: {error.strerror}", "name a new file, in a folder that exists"
        ) from None
    return pair


def read(path: str | os.PathLike[str]) -> KeyPair:
    fields = read_toml(path)
    if os.stat(os.path.expanduser(path)).st_mode & 0o077:
        raise UsageError(f"other users can read the key {path}", "run `chmod 600` on it")
    if not (isinstance(secret := fields.get("secret"), str) and _is_key(secret)):
        raise UsageError(f"{path} is not a key", "make one with `lemmalog keygen`")
    return KeyPair(z85.decode(zmq.curve_public(z85.encode(bytes.fromhex(secret)))), bytes.fromhex(secret))


def parse_public(text: object) -> bytes:
    if not (isinstance(text, str) and _is_key(text.strip())):
        raise UsageError(
            f"{reprlib.repr(text)} is not a public key", "copy the 64 digits that `lemmalog keygen` prints"
        )
    return bytes.fromhex(text)


def read_toml(path: str | os.PathLike[str]) -> dict[str, object]:
    import tomllib  # most clients have no key, and need not wait for this

    try:
        return tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "check the path") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}", "correct it") from None


def _is_key(text: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{64}", text) is not None
