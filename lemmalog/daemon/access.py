"""Who may connect over TCP, and what each may do in each space. A local client is the daemon's user, and may do all."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lemmalog import keys
from lemmalog.errors import AccessError, Error, UsageError
from lemmalog.protocol.messages import WRITES
from lemmalog.values import check_space_name

READ, WRITE, ADMIN = 1, 2, 3
_LEVELS = {"none": 0, "read": READ, "write": WRITE, "admin": ADMIN}
_NEEDED = dict.fromkeys((*WRITES, "stage", "bundle"), WRITE) | dict.fromkeys(("drop_space", "forget", "reshard"), ADMIN)
_OTHERS = "*"


class Rights(NamedTuple):
    client: str
    levels: Mapping[str, int]

    def level(self, space: str) -> int:
        return self.levels.get(space, self.levels.get(_OTHERS, 0))

    def check(self, space: str, operation: str, exists: bool) -> None:
        """Opening a space that does not exist makes it, which is a write."""
        needed = WRITE if operation == "open" and not exists else _NEEDED.get(operation, READ)
        if self.level(space) < needed:
            # To a client that may not read a space, the refusal does not tell whether it exists.
            right = list(_LEVELS)[needed if self.level(space) or operation != "open" else READ]
            cause = f"the client {self.client!r} lacks the right to {right} in the space {space!r}"
            raise AccessError(cause, "grant it in the daemon's access file")

    def sees_daemon(self) -> bool:
        return self.levels.get(_OTHERS, 0) == ADMIN


OWNER = Rights("local", {_OTHERS: ADMIN})
NOBODY = Rights("revoked", {})


def read_access(path: Path) -> dict[str, Rights]:
    """The rights of each public key, in hexadecimal."""
    allowed: dict[str, Rights] = {}
    for client, entry in keys.read_toml(path).items():
        try:
            key, rights = _parse(client, entry)
            if key in allowed:
                raise UsageError(f"it has the key of {allowed[key].client!r}", "give each client its own")
        except Error as error:
            raise error.within(f"{path}, [{client}]") from None
        allowed[key] = rights
    return allowed


def _parse(client: str, entry: object) -> tuple[str, Rights]:
    match entry:
        case {"key": key, "rights": dict(rights), **rest} if not rest:
            if all(isinstance(right, str) and right.lower() in _LEVELS for right in rights.values()):
                levels = {check_space_name(space): _LEVELS[right.lower()] for space, right in rights.items()}
                return keys.parse_public(key).hex(), Rights(client, levels)
            raise UsageError("a right is not known", f"use one of {', '.join(_LEVELS)}")
    raise UsageError("this is not a client", 'write key = "..." and rights = { team = "write", "*" = "read" }')
