"""Values as they are spelt in files and on terminals: from fields, and back to text that nothing will execute."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lemmalog.errors import DataError
from lemmalog.values import INTEGERS, Value, exact, from_token, spell

TRUE = "()"
"""The one row of a relation without columns."""

_CONTROLS = "\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_FORMULA = "=+@\\-\uff1d\uff0b\uff20\uff0d"
# A spreadsheet that separates at semicolons starts a cell after each one, whatever the quotes say.
_HIDDEN_FORMULA = re.compile(rf';(?=[\s"\\]*[{_FORMULA}])')
_COMMA_FORMULA = re.compile(rf',(?=[\s"\\]*[{_FORMULA}])')
_AWKWARD = re.compile(rf'\A(?:[\s"{_FORMULA}]|\Z)|\s\Z|[{_CONTROLS}]|{_HIDDEN_FORMULA.pattern}')
_STARTS_NO_WORD = re.compile(r",(?![^\W\d])")
_STARTS_NUMBER = re.compile(r"\n[-0-9]")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_LOCAL_DATE = re.compile(
    rf"""(?: \d\d?([/-])\d\d?\1\d\d(?:\d\d)? | \d\d?\.\ ?\d\d?\.\ ?\d{{4}} | [0-3]\d\.[01]\d\.\d\d
    | (?!\d{{4}}-\d\d-\d\d) \d{{4}}([/.-])\d\d?\2\d\d?
    | \d\d?(?:\.|st|nd|rd|th)?[\ -]{_MONTH},?[\ -]\d\d(?:\d\d)? | {_MONTH}\ \d\d?(?:st|nd|rd|th)?,?\ \d{{4}}
    ) (?:[\ T,].*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_LOCAL_NUMBER = re.compile(
    r"[-+(\u2212\u2013$€£¥\s]{0,3}(?:\d{1,3}(?:([,.'\u2019\s])\d{3})(?:\1\d{3})*|\d+)(?:[.,]\d+)?[-)%$€£¥\s]{0,3}"
)


def to_values(fields: list[str]) -> Sequence[Value]:
    """`from_token` of each field, with short cuts for a column of integers and for a column of words."""
    with suppress(ValueError):
        integers = list(map(int, fields))
        if list(map(str, integers)) == fields and min(integers) in INTEGERS and max(integers) in INTEGERS:
            return integers
    if not _STARTS_NUMBER.search("\n" + "\n".join(fields)):
        return fields
    values = {field: from_token(field) for field in set(fields)}
    return list(map(values.__getitem__, fields))


def misspelling(value: Value) -> str | None:
    """How to respell text that people read as a date or a number, but that would not order as one."""
    if not isinstance(value, str):
        return None
    narrow = unicodedata.normalize("NFKC", value)
    if _LOCAL_DATE.fullmatch(narrow):
        return "write dates as 2024-01-31"
    return "write numbers as -1234.5" if _LOCAL_NUMBER.fullmatch(narrow) and exact(value) is None else None


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"


def printable(text: str) -> str:
    """The text with escapes for the characters that a terminal would obey."""
    return _CONTROL.sub(_escape, text)


def one_line(message: str) -> str:
    """A message or a goal, safe to print and without its line breaks."""
    return printable(re.sub(r"\n\s*", " ", message))


def to_term(value: Value) -> str:
    """The value as it is written in a rule, safe to print."""
    return printable(spell(value)) if isinstance(value, str) else str(value)


def header_for(names: Sequence[str]) -> list[str]:
    """A header that no fact resembles. It also says that the fields below come from `to_field`."""
    return [f"{name} (column {number})".lstrip() for number, name in enumerate(names, 1)]


def is_own_header(fields: Sequence[str]) -> bool:
    return all(re.fullmatch(r"(?:\w+ )?\(column \d+\)", field) for field in fields)


def to_field(value: Value) -> Value:
    """The value itself or, if a spreadsheet would run it or reading would change it, its spelling in a rule."""
    if not isinstance(value, str):
        return value
    numeral = exact(value) is not None
    awkward = (value[0] == "+" or from_token(value) != value) if numeral else _AWKWARD.search(value)
    return _HIDDEN_FORMULA.sub(_escape, to_term(value)) if awkward else value


def are_bare(values: Sequence[Any]) -> bool:
    """Whether these are all numbers, or all words that `to_field` leaves alone and that need no quotes."""
    try:
        text = "," + ",".join(values)
    except TypeError:
        return str not in set(map(type, values))
    if text.count(",") > len(values) or any(mark in text + "," for mark in ('"', ";", " ,")):
        return False
    return text.isprintable() and not _STARTS_NO_WORD.search(text)


def to_tabbed_field(value: Value) -> Value:
    """As `to_field`, for TSV. Nothing quotes a comma there, and a spreadsheet may start a cell after it."""
    field = to_field(value)
    if isinstance(field, str) and _COMMA_FORMULA.search(field):
        return _COMMA_FORMULA.sub(_escape, _HIDDEN_FORMULA.sub(_escape, to_term(value)))
    return field


def from_field(field: str) -> Value:
    """The inverse of `to_field`."""
    if not field.startswith('"'):
        return from_token(field)
    try:
        return str(json.loads(field))
    except ValueError:
        raise DataError("a field starts with a quote, but is not quoted text", "write it as in a rule") from None
