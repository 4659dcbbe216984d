"""What shards tell each other, as msgpack. All run the same version, so this is no part of the wire specification."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

import msgpack

from lemmalog import results
from lemmalog.dataflow import planner
from lemmalog.dataflow.kernels import zset
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.language import syntax

_RECORDS: list[Any] = [
    *(syntax.Variable, syntax.Constant, syntax.Operation, syntax.Aggregate),
    *(syntax.Atom, syntax.Comparison, syntax.Rule),
    *(planner.Source, planner.Read, planner.Assign, planner.Branches),
    *(results.Fault, results.Operator, results.Arrangement, results.Explanation),
]
# An object is a map with one key, which is bytes, as no value is.
_ROWS, _TABLE = b"rows", b"table"
_TAGS = {kind: (bytes([n]), [each.name for each in fields(kind) if each.compare]) for n, kind in enumerate(_RECORDS)}
_MAKERS = {tag: kind for kind, (tag, _) in _TAGS.items()} | {_ROWS: zset.unpack}


def pack(value: object, refer: Callable[[Arrangement], object] | None = None) -> bytes:
    """Z-sets must be detached. `refer` gives what stands for an arrangement."""
    packer = msgpack.Packer(default=partial(_plain, refer), buf_size=256, unicode_errors="surrogatepass")
    data: bytes = packer.pack(value)
    return data


def unpack(data: bytes, find: Callable[..., Arrangement] | None = None) -> Any:
    """Arrays become tuples. `find` is the inverse of `refer`."""
    hook = partial(_rich, find)
    return msgpack.unpackb(data, use_list=False, strict_map_key=False, object_hook=hook, unicode_errors="surrogatepass")


def _plain(refer: Any, value: Any) -> object:
    if type(value) is zset.ZSet:
        return {_ROWS: value.pack()}
    if type(value) is Arrangement:
        return {_TABLE: refer(value)}
    tag, names = _TAGS[type(value)]
    return {tag: [getattr(value, name) for name in names]}


def _rich(find: Any, mapping: dict[Any, Any]) -> object:
    tag = next(iter(mapping), None)
    return _MAKERS.get(tag, find)(*mapping[tag]) if type(tag) is bytes else mapping
