"""Values, their order, and exact arithmetic on fractions."""

import operator
import re
import unicodedata
from fractions import Fraction

INTEGERS = range(-(2**63), 2**63)
FOREVER = INTEGERS[-1]
NUMERAL = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "mod": operator.mod,
}


class Fault(Exception):
    """The derivation under way is absent."""


def normalise(value):
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if value == int(value) and int(value) in INTEGERS:
        return int(value)
    return value


def is_numeric(value):
    return not isinstance(value, str) or bool(NUMERAL.fullmatch(value))


def exact(value):
    """The rational number that a value counts as."""
    if isinstance(value, int):
        return value
    if not is_numeric(value):
        raise Fault
    return Fraction(str(value))


def is_integer(number):
    return number.denominator == 1 and number.numerator in INTEGERS


def operate(symbol, left, right):
    try:
        return OPERATIONS[symbol](left, right)
    except ZeroDivisionError:
        raise Fault from None


def rounded(result, operands):
    """The value nearest to an exact result. The exact operands decide how large it may be."""
    if is_integer(result):
        return int(result)
    if all(map(is_integer, operands)) and not INTEGERS.start <= result < INTEGERS.stop:
        raise Fault
    try:
        return normalise(float(result))
    except OverflowError:
        raise Fault from None


def compare(symbol, left, right):
    if symbol in ("=", "!="):
        return (left == right) == (symbol == "=")
    if is_numeric(left) or is_numeric(right):
        left, right = exact(left), exact(right)
    return ORDERINGS[symbol](left, right)


def rank(value):
    """The sort key of `min` and `max`."""
    if is_numeric(value):
        return (0, exact(value), value if isinstance(value, str) else "")
    return (1, 0, value)


def fold(function, members):
    """An aggregate over a group, given its arguments for each solution."""
    if function == "count":
        return len(set(members))
    values = [value for (value,) in members]
    if function == "min":
        return min(values, key=rank)
    if function == "max":
        return max(values, key=rank)
    numbers = [exact(value) for value in values]
    return rounded(Fraction(sum(numbers), len(numbers) if function == "avg" else 1), numbers)
