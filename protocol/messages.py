"""The arguments of each operation, and the results that have types of their own."""

import reprlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from types import NoneType
from typing import Any

from lemmalog.errors import ProtocolError
from lemmalog.results import Arrangement, Batch, Commit, Explanation, Fault, Operator

PAGE_BYTES = 1 << 20
MAX_BUNDLE = 256
LEASE_SECONDS = 600
MAX_WAIT_SECONDS = 30

_TEXT, _INTEGER, _ARRAY = (str,), (int,), (tuple,)
_TICKET = (tuple, NoneType)
_ANY: tuple[type, ...] = (object,)  # the space checks these, as it does for an embedded caller

Signatures = dict[str, dict[str, tuple[type, ...]]]
"""The types that each argument of each operation may have. One that is left out is None."""

_TIMES = {"valid_at": _ANY, "known_at": _ANY}
_SAID = {"agent": _TEXT, "facts": _ANY, "ts": _ANY}
_TARGET = {"entity": _ANY, "fact": _ANY, "episode": _ANY}
_FACT = {"fact": _ANY, "bind": _ANY, **_TIMES}

MEMORY: Signatures = {
    "observe": {**_SAID, "speaker": _ANY, "thread": _ANY, "ticket": _TICKET},
    "end": {**_SAID, "ticket": _TICKET},
    "retract": {**_SAID, "ticket": _TICKET},
    "set_clock": {"time": _ANY, "ticket": _TICKET},
    "escalations": {},
    "resolve": {"agent": _TEXT, "slot": _ANY, "keep": _ANY, "wrong": (bool, NoneType), "ts": _ANY, "ticket": _TICKET},
    "forget": {**_TARGET, "ticket": _TICKET},
    "preview_forget": _TARGET,
    "history": {"entity": _ANY, "relation": _ANY},
    "why": _FACT,
    "evidence": _FACT,
    "why_not": _FACT,
    "what_if": {**_SAID, "goal": _ANY, "bind": _ANY, "retract": _ANY, "end": _ANY, "rules": _ANY},
    "remember": {
        "agent": _TEXT,
        "text": _ANY,
        "ts": _ANY,
        "speaker": _ANY,
        "thread": _ANY,
        "pending": (bool, NoneType),
        "ticket": _TICKET,
    },
    "pending": {},
    "episode": {"episode": _ANY},
    "extracted": {"agent": _TEXT, "source": _ANY, "checksum": _INTEGER, "facts": _ANY, "ticket": _TICKET},
    "search": {"query": _ANY, "room": _INTEGER, "since": _ANY, "valid_at": _ANY, "model": _ANY, "vector": _ANY},
    "unembedded": {"model": _TEXT, "question": _ANY},
    "store_vectors": {"model": _TEXT, "vectors": (dict,), "ticket": _TICKET},
    "similar": {"model": _TEXT, "vector": _TEXT, "least": (int, float), "most": _INTEGER},
    "mention": {"agent": _TEXT, "session": _ANY, "entities": (dict,), "ticket": _TICKET},
    "suggest_aliases": {"model": _TEXT, "least": (int, float)},
}

ARGUMENTS: Signatures = {
    **MEMORY,
    "open": {"bare": (bool, NoneType), "clock": _ANY, "shards": _ANY, "create": (bool, NoneType)},
    "reshard": {"shards": _ANY},
    "spaces": {},
    "overview": {},
    "stop": {},
    "status": {},
    "drop_space": {},
    "install": {"text": _ANY, "lazy": (bool, NoneType), "ticket": _TICKET},
    "uninstall": {"batch": _ANY, "ticket": _TICKET},
    "batches": {},
    "relations": {},
    "explain": {},
    "stage": {"upload": (str, NoneType), "chunk": (bytes,), "width": (int, NoneType)},
    "load": {
        "relation": _ANY,
        "rows": _ARRAY,
        "upload": (str, NoneType),
        "source": _ANY,
        "confidence": _ANY,
        "ticket": _TICKET,
    },
    "apply": {
        "changes": _ARRAY,
        "upload": (str, NoneType),
        "source": _ANY,
        "agent": _TEXT,
        "only_if": _ANY,
        "unless": _ANY,
        "bind": _ANY,
        "ticket": _TICKET,
    },
    "import": {"agent": _TEXT, "parts": _ARRAY, "upload": (str, NoneType), "ticket": _TICKET},
    "dump": {},
    "bundle": {"bodies": _ARRAY},
    "query": {"goal": _ANY, "bind": _ANY, **_TIMES},
    "count": {"goal": _ANY, "bind": _ANY, **_TIMES},
    "fetch": {"cursor": _TEXT},
    "subscribe": {"goals": _ARRAY, "bind": _ANY, "since": _ANY, "instance": (str, NoneType)},
    "poll": {"subscription": _TEXT, "page": _INTEGER, "wait": (int, float)},
    "release": {"handle": _TEXT},
}


WRITES = frozenset(operation for operation, arguments in ARGUMENTS.items() if "ticket" in arguments)


def check_bundle(bodies: tuple[Any, ...]) -> tuple[bytes, ...]:
    if not (0 < len(bodies) <= MAX_BUNDLE and all(isinstance(body, bytes) for body in bodies)):
        raise ProtocolError(f"a bundle is not 1 to {MAX_BUNDLE} bins", "follow the wire specification")
    return bodies


def check_ticket(ticket: object) -> tuple[bytes, int, int]:
    match ticket:
        case (bytes(client), int(number), int(floor)) if len(client) == 16 and 0 < floor <= number < 2**63:
            return client, number, floor
    raise ProtocolError("the ticket is not [16 bytes, number, floor]", "follow the wire specification")


def check_operation(operation: str) -> None:
    if operation not in ARGUMENTS:
        raise ProtocolError(f"there is no operation {reprlib.repr(operation)}", f"use one of {', '.join(ARGUMENTS)}")


def check_arguments(operation: str, body: object) -> dict[str, Any]:
    """All of the operation's arguments, by name."""
    wanted = ARGUMENTS[operation]
    if not isinstance(body, dict) or not body.keys() <= wanted.keys():
        raise ProtocolError(f"`{operation}` has unknown arguments", f"send a map with the keys {list(wanted)}")
    for name, types in wanted.items():
        if not isinstance(body.setdefault(name, None), types):
            raise ProtocolError(f"`{name}` of `{operation}` is missing or ill-typed", "follow the wire specification")
    return body


def encode_commit(commit: Commit) -> dict[str, Any]:
    return {"epoch": commit.epoch, "faults": [asdict(fault) for fault in commit.faults]}


def decode_commit(body: dict[str, Any]) -> Commit:
    return Commit(body["epoch"], decode_faults(body))


def decode_faults(body: dict[str, Any]) -> list[Fault]:
    return [Fault(fault["rule"], fault["cause"], fault["sample"]) for fault in body["faults"]]


def decode_confidences(rows: Sequence[object], confidences: Sequence[float] | None) -> Sequence[float]:
    return [1.0] * len(rows) if confidences is None else confidences


def decode_batch(body: dict[str, Any]) -> Batch:
    return Batch(
        body["id"],
        body["text"],
        body["epoch"],
        list(body["warnings"]),
        decode_faults(body),
        body["lazy"],
        body.get("derived", 0),
    )


def decode_explanation(body: dict[str, Any]) -> Explanation:
    def operator(fields: dict[str, Any]) -> Operator:
        return replace(Operator(**fields), inputs=[operator(below) for below in fields["inputs"]])

    arrangements = [Arrangement(**fields | {"indexes": list(fields["indexes"])}) for fields in body["arrangements"]]
    return Explanation([operator(fields) for fields in body["operators"]], arrangements)
