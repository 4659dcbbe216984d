"""JSON Lines. An array is a row. An object is an observation if it has those keys, or else a row."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from lemmalog.errors import DataError, Error
from lemmalog.limits import MAX_TEXT
from lemmalog.tabular.headers import Top, quote
from lemmalog.tabular.records import Record, Warn, about, open_text
from lemmalog.transfer import observations
from lemmalog.transfer.parts import RUN, Input, Known, Options, Part, Said, by_position, episodes, facts_part
from lemmalog.values import INTEGERS, canonical

_ONE_A_LINE = "write one whole array or object on each line; `jq -c '.[]'` makes that of a JSON array"

Numbered = Iterator[tuple[int, Any]]


def read(file: Input, options: Options, schema: Callable[[], Known], warn: Warn) -> Iterator[Part]:
    with about(file.path), open_text(file.path) as text:
        items = ((line, load(content, line)) for line, content in enumerate(text, 1) if not content.isspace())
        if (first := next(items, None)) is None:
            warn(f"{file.name} has no rows")
            return
        named = isinstance(first[1], dict) and observations.names_observation(first[1])
        if options.observations or (named and options.relation is None):
            yield from episodes(file, _observations(chain([first], items), options))
            return
        if options.ignored and isinstance(first[1], list):
            raise by_position(file)
        name, columns = schema()
        keys = [key for key in first[1] if key not in options.ignored] if isinstance(first[1], dict) else None
        if keys:
            if not options.verbatim and (misplaced := Top(name, columns or (), [Record(first[0], keys)]).misplaced(0)):
                fix = "put the first object's keys in the program's order, or pass --verbatim"
                raise DataError(misplaced.replace("the header", "this object"), fix, first[0])
            warn(f"{file.place(first[0])}: the columns of `{name}` are {quote(keys)}, in this order")
        rows = _rows(chain([first], items), first[1], keys, options)
        while run := list(islice(rows, RUN)):
            yield facts_part(file.place(run[0][0]), name, [row for _, row in run], options)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise DataError("an object has a key twice", "remove one")
    return found


_decode = json.JSONDecoder(object_pairs_hook=_unique).decode


def load(content: str, line: int) -> Any:
    try:
        return _decode(content.removeprefix("\ufeff").removesuffix("\n"))
    except json.JSONDecodeError as error:
        raise DataError(f"this is not JSON: {error.msg}", _ONE_A_LINE, line, error.pos + 1) from None
    except (ValueError, RecursionError):
        raise DataError("a number is too long, or arrays nest too deeply", "write flat rows", line) from None
    except Error as error:
        raise DataError(error.cause, error.fix, line) from None


def check_values(values: Any, line: int) -> None:
    for value in values:
        kind = type(value)
        if (kind is str and value.isascii() and len(value) <= MAX_TEXT) or (kind is int and value in INTEGERS):
            continue
        if kind not in (str, int, float):
            fix = _ONE_A_LINE if kind in (list, dict) else "write a number or text"
            raise DataError(f"{quote([json.dumps(value)])} is not a value", fix, line)
        try:
            canonical(value)
        except Error as error:
            raise DataError(error.cause, error.fix, line) from None


def _rows(items: Numbered, first: Any, keys: list[str] | None, options: Options) -> Iterator[tuple[int, Any]]:
    wanted = set(keys or ())
    for line, item in items:
        if keys is None and type(item) is list:
            if len(item) != len(first):
                raise DataError(f"{len(item)} values follow rows of {len(first)}", "give each row as many", line)
        elif keys is not None and type(item) is dict:
            if item.keys() != wanted and (odd := (item.keys() ^ wanted).difference(options.ignored)):
                fix = "give every object the same keys, or pass --ignore with this one"
                raise DataError(f"this object and the first differ in the key {quote([min(odd)])}", fix, line)
            item = [item[key] for key in keys]
        else:
            raise DataError(f"{quote([json.dumps(item)])} is not a row", "write only arrays, or only objects", line)
        check_values(item, line)
        yield line, item


def _observations(items: Numbered, options: Options) -> Iterator[Said]:
    reader, count = observations.Reader(options, typed=True), len(observations.FIELDS)
    positions = lru_cache(lambda names: observations.positions(names, options))
    for line, item in items:
        if isinstance(item, dict):
            try:
                row, where = list(item.values()), positions(tuple(item))
            except Error as error:
                raise DataError(error.cause, error.fix, line) from None
        elif isinstance(item, list) and 3 <= len(item) <= count:
            row, where = item, [at if at < len(item) else None for at in range(count)]
        else:
            fix = f"write an object, or an array of 3 to 6 values: {', '.join(observations.FIELDS)}"
            raise DataError(f"{quote([json.dumps(item)])} is not an observation", fix, line)
        check_values([row[at] for at in where if at is not None and isinstance(row[at], list | dict)], line)
        yield reader.read(line, row, where)
