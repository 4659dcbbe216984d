"""The fixed limits on input, and the budgets that a space can be given."""

import os
import reprlib
from dataclasses import dataclass, field, fields
from operator import index
from typing import SupportsIndex

from lemmalog.errors import UsageError

MAX_TEXT = 1 << 20
MAX_PROGRAM = 16 << 20
MAX_LITERALS = 100
MAX_NESTING = 100
MAX_ARITY = 256
MAX_GOALS = 1000
MAX_SPACE_NAME = 200
MAX_SHARDS = 64
MAX_BUDGET = 10_000_000
MAX_EMBEDDED = 2000  # the characters of a text that an embedder is given
MAX_TIME = 253_402_300_799  # the end of the year 9999
FOREVER = 2**63 - 1


def check_shards(shards: object) -> int:
    if isinstance(shards, bool) or not isinstance(shards, SupportsIndex) or not 1 <= index(shards) <= MAX_SHARDS:
        raise UsageError(f"`shards` is {reprlib.repr(shards)}", f"pass an integer from 1 to {MAX_SHARDS}")
    return index(shards)


def _half_of_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


@dataclass(frozen=True)
class Limits:
    """The budgets of a space. A step is about one row that a join reads."""

    memory: int = field(default_factory=_half_of_memory, metadata={"help": "Bytes that one space may hold."})
    steps: int = field(default=10**10, metadata={"help": "Steps that one transaction may take."})
    query_steps: int = field(default=2 * 10**9, metadata={"help": "Steps that one query may take."})
    recursion_steps: int = field(
        default=2 * 10**8, metadata={"help": "Steps for one recursion that computes new values, per transaction."}
    )
    seconds: int = field(default=600, metadata={"help": "Seconds that one transaction or query may take."})
    subscriptions: int = field(default=10_000, metadata={"help": "Subscriptions that one space may have."})
    history: int = field(default=100_000, metadata={"help": "Changes of base facts that are kept for `since`."})
    feed_buffer: int = field(default=64 << 20, metadata={"help": "Bytes of updates that may wait for one subscriber."})

    def __post_init__(self) -> None:
        for limit in fields(self):
            value = getattr(self, limit.name)
            if type(value) is not int or not 0 < value < 2**62:
                raise UsageError(f"the limit `{limit.name}` is {value!r}", "pass a positive integer below 2**62")
