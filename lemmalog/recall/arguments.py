"""Checks of the numbers and functions that recall is given, so that every interface refuses the same."""

import math
import numbers
import reprlib
from collections.abc import Callable

from lemmalog.errors import Error, UsageError
from lemmalog.limits import FOREVER


def check_integer(value: object, name: str, least: int, most: int = FOREVER) -> int:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    bounds = f"of at least {least}" if most == FOREVER else f"from {least} to {most:,}"
    raise UsageError(f"`{name}` is {_show(value)}", f"pass an integer {bounds}")


def check_epoch(since: object) -> int:
    try:
        return check_integer(since, "since", 0)
    except UsageError as error:
        raise UsageError(error.cause, "pass an epoch") from None


def check_positive(value: object, name: str, most: int) -> float:
    if not 0 < (number := _real(value)) <= most:
        raise UsageError(f"`{name}` is {_show(value)}", f"pass a number above 0 and at most {most:,}")
    return number


def check_counter(counter: object) -> Callable[[str], float]:
    """The same counter, with each of its answers checked."""
    fix = "pass a function from a text to its number of tokens"
    if not callable(counter):
        raise UsageError(f"`counter` is {_show(counter)}", fix)

    def count(text: str) -> float:
        try:
            answer = counter(text)
        except Error:
            raise
        except Exception as error:
            raise UsageError(f"`counter` failed with {type(error).__name__}: {error}", fix) from error
        if not 0 <= (tokens := _real(answer)) < math.inf:
            raise UsageError(f"`counter` returned {_show(answer)}", fix)
        return tokens

    return count


def _real(value: object) -> float:
    """NaN, which fails every comparison, for anything but a number that a float can hold."""
    try:
        return float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    except OverflowError:
        return math.nan


def _show(value: object) -> str:
    return "too large" if isinstance(value, int) and abs(value) > FOREVER else reprlib.repr(value)
