"""The results of the memory's operations on the wire: a record is a map of its fields, and a collection an array."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from lemmalog.proofs import Proof
from lemmalog.results import Answer

_PLAIN = frozenset([str, int, float, bool, type(None)])


def encode(result: Any) -> Any:
    kind: Any = type(result)
    if kind in _PLAIN or isinstance(result, tuple):
        return result
    if isinstance(result, Proof):
        return _encode_proof(result)
    if isinstance(result, Answer):
        return {"rows": result[:]} | {name: encode(getattr(result, name)) for name in _hints(type(result))}
    if is_dataclass(result):
        return {name: encode(getattr(result, name)) for name in _hints(kind)}
    if isinstance(result, list | set):
        return [encode(item) for item in (sorted(result) if isinstance(result, set) else result)]
    return result


def decode(kind: Any, body: Any) -> Any:
    """A value of the type `kind`. Fields that it does not have are ignored."""
    return _decoder(kind)(body)


def summarize(encoded: dict[str, Any]) -> dict[str, int | str]:
    """The fields of a write's result that name no fact, and so may be kept for when it is sent again."""
    return {name: value for name, value in encoded.items() if isinstance(value, int) or name == "episode"}


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin = get_origin(kind)
    if origin in (list, set, Sequence):
        [item] = get_args(kind)
        return lambda body: (set if origin is set else list)(map(_decoder(item), body))
    if origin is UnionType and Proof in get_args(kind):
        return lambda body: body and _decode_proof(body)
    if is_dataclass(kind):
        return lambda body: kind(**_decode_fields(kind, body))  # type: ignore[operator]
    if isinstance(kind, type) and issubclass(kind, Answer):
        return lambda body: _decode_answer(kind, body)
    return getattr(kind, "_make", _same)


def _same(body: Any) -> Any:
    return body


@cache
def _decoders(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {name: _decoder(hint) for name, hint in _hints(kind).items()}


def _decode_fields(kind: Any, body: dict[str, Any]) -> dict[str, Any]:
    return {name: decoder(body[name]) for name, decoder in _decoders(kind).items() if name in body}


def _decode_answer(kind: type[Answer], body: dict[str, Any]) -> Answer:
    result = kind(body["rows"])
    for name, value in _decode_fields(kind, body).items():
        setattr(result, name, value)
    return result


def _encode_proof(proof: Proof) -> list[dict[str, Any]]:
    """A flat array of steps that refer to each other by position, since a proof may be deeper than msgpack nests."""
    positions = {step: position for position, step in enumerate(proof.steps())}
    own = [field.name for field in fields(Proof) if field.name not in ("premises", "members")]
    return [
        {name: encode(getattr(step, name)) for name in own}
        | {"premises": [positions[each] for each in step.premises]}
        | {"members": [[positions[each] for each in member] for member in step.members]}
        for step in positions
    ]


def _decode_proof(body: Sequence[dict[str, Any]]) -> Proof:
    steps: list[Proof] = [decode(Proof, step | {"premises": (), "members": ()}) for step in body]
    for step, sent in zip(steps, body, strict=True):
        step.premises = [steps[position] for position in sent["premises"]]
        step.members = [[steps[position] for position in member] for member in sent["members"]]
    return steps[0]
