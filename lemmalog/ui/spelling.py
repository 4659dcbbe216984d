"""Values to and from the page.

A value travels as the text that spells it in a rule, so that JavaScript neither rounds 9223372036854775807 nor takes 1
for "1". Long text is cut, and has an ellipsis after its closing quote.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

from lemmalog.errors import UsageError, brief
from lemmalog.times import Time
from lemmalog.values import Value, canonical, from_token, spell

_LONGEST = 1000  # as long as an observed name can be


def write_value(value: Value | None) -> str:
    if isinstance(value, str) and len(value) > _LONGEST:
        return spell(value[:_LONGEST]) + "…"
    return "_" if value is None else spell(value)


def write_row(row: Iterable[Value | None]) -> list[str]:
    return [write_value(value) for value in row]


def read_value(text: str) -> Value:
    """As it is spelt in a rule, or as a person types a name: without quotes."""
    with suppress(ValueError):
        if text.startswith('"'):
            return canonical(json.loads(text))
    return canonical(from_token(text))


def read_bind(text: str) -> dict[str, Value]:
    """A JSON object of spelt values."""
    with suppress(ValueError, RecursionError):
        bind = json.loads(text)
        if isinstance(bind, dict) and all(isinstance(value, str) for value in bind.values()):
            return {name: read_value(value) for name, value in bind.items()}
    raise UsageError(f"{brief(text)!r} does not bind variables", "reload the page")


def read_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise UsageError(f"{brief(text)!r} is not a count", "pass a whole number")
    return int(text)


def read_times(valid_at: str, known_at: str) -> dict[str, Time | None]:
    """An empty field is the present, and a number is Unix seconds."""
    times = {"valid_at": valid_at.strip(), "known_at": known_at.strip()}
    return {name: from_token(text) if text else None for name, text in times.items()}
