"""Observations as named fields, which is how both tables and JSON objects give them."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from lemmalog.errors import DataError, Error
from lemmalog.memory.lines import DEFAULT_CONFIDENCE, Statement, check_relation, show_name
from lemmalog.tabular.headers import quote
from lemmalog.times import check_time
from lemmalog.transfer.parts import Options, Said
from lemmalog.values import Value, canonical, is_numeral

FIELDS = ("subject", "relation", "object", "confidence", "time", "ends")
_SYNONYMS = {"predicate": "relation", "conf": "confidence"} | dict.fromkeys(("ts", "timestamp", "at", "date"), "time")
_OWN_SUFFIX = re.compile(r" \(column \d+\)$")
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_LEAST_SECONDS = 10**8
_remember = lru_cache(1 << 16, typed=True)


def field_of(name: str) -> str:
    key = _OWN_SUFFIX.sub("", name.strip()).casefold()
    return _SYNONYMS.get(key, key)


def names_observation(names: Iterable[str]) -> bool:
    return set(map(field_of, names)).issuperset(FIELDS[:3])


def positions(names: Sequence[str], options: Options) -> list[int | None]:
    """Where each of the `FIELDS` is. A name that is not known may be a misspelt one, so it is refused."""
    found: dict[str, int] = {}
    ignored = {"", *(name.strip().casefold() for name in options.ignored)}
    for at, name in enumerate(names):
        if name.strip().casefold() in ignored:
            continue
        if (field := field_of(name)) not in FIELDS:
            fix = f"use {', '.join(FIELDS)}; or pass --ignore with its name, or --relation to read plain rows"
            raise DataError(f"{quote([name])} is not a field of an observation", fix)
        if found.setdefault(field, at) != at:
            raise DataError(f"{quote([names[found[field]]])} and {quote([name])} are both the {field}", "remove one")
    if missing := [field for field in FIELDS[:3] if field not in found]:
        raise DataError(f"there is no `{missing[0]}`", "give each observation a subject, a relation and an object")
    return [found.get(field) for field in FIELDS]


class Reader:
    """If the values are `typed`, a number is known to be one, and is not a date that lost its form."""

    def __init__(self, options: Options, typed: bool) -> None:
        self._options, self._typed = options, typed
        self._name, self._relation = _remember(_name), _remember(check_relation)
        self._confidence, self._time = _remember(self._read_confidence), _remember(self._read_time)

    def read(self, line: int, row: Sequence[Any], where: Sequence[int | None]) -> Said:
        subject, relation, object_, confidence, time, ends = [None if at is None else row[at] for at in where]
        try:
            (subject, left), (object_, right) = self._name(subject, "subject"), self._name(object_, "object")
            relation, (confidence, weight) = self._relation(relation), self._confidence(confidence)
            text = f"{left} --{relation}{weight}--> {right}"
            return Said(line, Statement(subject, relation, object_, confidence), text, self._time(time), _ends(ends))
        except Error as error:
            raise DataError(error.cause, error.fix, line) from None

    def _read_confidence(self, value: object) -> tuple[float, str]:
        """With its form in a statement. No confidence has thousands, so a comma is the decimal mark."""
        if value is None or value == "":
            confidence = self._options.confidence or DEFAULT_CONFIDENCE
        else:
            text = str(value).replace(",", ".")
            number = text.removesuffix("%").strip()
            confidence = float(Decimal(number) / (100 if text.endswith("%") else 1)) if is_numeral(number) else 0
        if not 0 < confidence <= 1:
            raise DataError(f"{quote([str(value)])} is not a confidence", "write a number above 0 and at most 1")
        return confidence, "" if confidence == DEFAULT_CONFIDENCE else f"[{confidence}]"

    def _read_time(self, value: object) -> int | None:
        if value is None or value == "":
            return self._options.ts
        shown = quote([str(value)])
        if form := self._options.time_format:
            try:
                return check_time(datetime.strptime(str(value), form), "time")
            except (ValueError, re.error):
                raise DataError(f"the time {shown} does not fit `{form}`", "correct it, or --time-format") from None
        if not self._typed and is_numeral(str(value)):
            value = float(str(value))
            if abs(value) < _LEAST_SECONDS and not self._options.verbatim:
                cause = f"the time {shown} could be a year, a date or a spreadsheet's number for a day"
                raise DataError(cause, "write 2024-01-31, or pass --time-format, or --verbatim for Unix seconds")
        try:
            return check_time(value, "time")
        except Error:
            if not isinstance(value, str):
                raise
            fix = "write 2024-01-31 or 2024-01-31T09:00+01:00, or pass its form, as in --time-format %d/%m/%Y"
            raise DataError(f"the time {shown} is neither ISO 8601 nor Unix seconds", fix) from None


def _name(value: object, role: str) -> tuple[Value, str]:
    if value is None or value == "":
        raise DataError(f"the {role} is empty", "fill it in, or delete the row")
    name = canonical(value)
    return name, show_name(name)


def _ends(value: object) -> bool:
    if value is None or value == "":
        return False
    if (ends := _TRUTH.get(str(value).casefold())) is None:
        raise DataError(f"`ends` is {quote([str(value)])}", "write 1 if the fact stops at that time, or else 0")
    return ends
