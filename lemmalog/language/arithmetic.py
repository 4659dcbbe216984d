"""The meaning of arithmetic and ordering: evaluate exactly, round once.

The kernels take a short cut where every operand is an integer, and come here for everything else.
"""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from lemmalog.language.syntax import Operation, Term
from lemmalog.values import INTEGERS, Value, canonical, exact

Number = int | Fraction
TEXT_OPERAND = "arithmetic on text that is not a number"

_OPERATORS: dict[str, Callable[[Any, Any], Number]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "//": operator.floordiv,
    "mod": operator.mod,
}


class NoResultError(Exception):
    """An expression or a comparison has no result. The message is the cause of the fault."""


def evaluate(expression: Term, operands: Mapping[Term, Value]) -> Value:
    """The value of an expression, given the value of each variable and constant in it."""
    numbers = {}
    for term, value in operands.items():
        if (number := exact(value)) is None:
            raise NoResultError(TEXT_OPERAND)
        numbers[term] = number

    def visit(term: Term) -> Number:
        if isinstance(term, Operation):
            return _OPERATORS[term.operator](visit(term.left), visit(term.right))
        return numbers[term]

    try:
        return rounded(visit(expression), all(isinstance(number, int) for number in numbers.values()))
    except ZeroDivisionError:
        raise NoResultError("division by zero") from None


def rounded(number: Number, from_integers: bool) -> Value:
    """The value nearest to an exact result. Arithmetic on integers alone must stay within 64 bits."""
    whole = int(number)
    if whole in INTEGERS and whole == number:
        return whole
    if from_integers and whole not in INTEGERS:
        raise NoResultError("overflow")
    try:
        return canonical(float(number))
    except OverflowError:
        raise NoResultError("overflow") from None


def compare(left: Value, right: Value) -> int:
    """Negative, zero or positive as `left` is below, level with or above `right`."""
    first, second = exact(left), exact(right)
    if first is not None and second is not None:
        return (first > second) - (first < second)
    if first is not None or second is not None:
        raise NoResultError("ordering a number against text")
    return (str(left) > str(right)) - (str(left) < str(right))


def rank(value: Value) -> tuple[bool, Number, str]:
    """A key for the total order of `min` and `max`."""
    number = exact(value)
    return number is None, number or 0, value if isinstance(value, str) else ""
