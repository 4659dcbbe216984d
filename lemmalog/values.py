"""What a value is: a 64-bit integer, a finite float or NFC text, each with exactly one canonical form."""

import json
import math
import numbers
import re
import reprlib
import unicodedata
from decimal import Decimal
from fractions import Fraction

from lemmalog.errors import DataError, LimitError, UsageError
from lemmalog.limits import MAX_SPACE_NAME, MAX_TEXT

Value = int | float | str
Row = tuple[Value, ...]
Triple = tuple[Value, str, Value]

INTEGERS = range(-(2**63), 2**63)
_PLAIN = re.compile(r"[^\W\d][\w.@/]*(?:[ -][\w.@/]+){0,7}")
_NUMERAL = re.compile(r"[+-]?(?:[0-9]{1,400}(?:\.[0-9]{0,400})?|\.[0-9]{1,400})(?:[eE][+-]?[0-9]{1,3})?")


def canonical(value: object) -> Value:
    """The one form in which a value is stored. Raises `DataError` for anything that is not a value."""
    if type(value) is str and value.isascii() and len(value) <= MAX_TEXT:
        return value
    if type(value) is int and value in INTEGERS:
        return value
    if isinstance(value, str):
        return _canonical_text(str.__str__(value))
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        if (integer := int(value)) not in INTEGERS:
            raise DataError("an integer does not fit in 64 bits", "pass it as text")
        return integer
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Rational):
        if not math.isfinite(real := float(value)):
            raise DataError(f"{real} is not a finite number", "leave the fact out, or pass text")
        return int(real) if real.is_integer() and int(real) in INTEGERS else real
    raise DataError(f"{reprlib.repr(value)} is not a value", "pass an integer, a float or text")


def _canonical_text(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise LimitError(f"a text has more than {MAX_TEXT:,} characters", "split it into several facts")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise DataError(f"{reprlib.repr(text)} holds half of a surrogate pair", "pass whole characters") from None
    return unicodedata.normalize("NFC", text)


def check_label(label: object, role: str) -> str:
    """The name of an agent or a source."""
    if not isinstance(label, str):
        raise UsageError(f"the {role} is {reprlib.repr(label)}", "pass text")
    return _canonical_text(str.__str__(label))


def check_space_name(name: object) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_SPACE_NAME and name.isprintable()):
        fix = f"use 1 to {MAX_SPACE_NAME} printable characters"
        raise UsageError(f"{reprlib.repr(name)} is not the name of a space", fix)
    return _canonical_text(name)


def is_numeral(text: str) -> bool:
    return _NUMERAL.fullmatch(text) is not None


def from_token(token: str) -> Value:
    """The value of a field in a file: a number if that prints back the same, or else the text."""
    if _NUMERAL.fullmatch(token):
        number = float(token) if token.strip("-0123456789") else int(token)
        fits = number in INTEGERS if isinstance(number, int) else math.isfinite(number)
        if fits and str(value := canonical(number)) == token:
            return value
    return token


def ratio(value: Value) -> tuple[int, int] | None:
    """The number that a value counts as in ordering and arithmetic; None for text that spells no numeral."""
    if isinstance(value, int):
        return value, 1
    return Decimal(str(value)).as_integer_ratio() if isinstance(value, float) or is_numeral(value) else None


def exact(value: Value) -> Fraction | None:
    return Fraction(*number) if (number := ratio(value)) else None


def spell(value: Value) -> str:
    """The value as it is written in a rule."""
    return json.dumps(value, ensure_ascii=False)


def show_value(value: Value) -> str:
    """For a message: as it is if that is a few plain words, or else as in a rule."""
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else spell(value)
