"""The meaning of arithmetic and ordering: evaluate exactly, round once.

The kernels take a short cut where every operand is an integer, and come here for everything else.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction

from lemmalog.language.syntax import Constant, Operation, Term
from lemmalog.values import INTEGERS, Value, canonical, exact, ratio

Ratio = tuple[int, int]
TEXT_OPERAND = "arithmetic on text that is not a number"

# On fractions a/b and c/d, which are never reduced: that is most of what `Fraction` spends its time on.
_OPERATORS: dict[str, Callable[[int, int, int, int], Ratio]] = {
    "+": lambda a, b, c, d: (a * d + c * b, b * d),
    "-": lambda a, b, c, d: (a * d - c * b, b * d),
    "*": lambda a, b, c, d: (a * c, b * d),
    "/": lambda a, b, c, d: (a * d, b * c),
    "//": lambda a, b, c, d: (a * d // (b * c), 1),
    "mod": lambda a, b, c, d: (a * d % (b * c), b * d),
}


class NoResultError(Exception):
    """An expression or a comparison has no result. The message is the cause of the fault."""


def evaluate(postfix: Sequence[str | Ratio | None]) -> Value:
    """The value of an expression, given as operators after their operands. An operand is the `ratio` of a value."""
    stack: list[Ratio] = []
    from_integers = True
    if None in postfix:
        raise NoResultError(TEXT_OPERAND)
    for item in postfix:
        if isinstance(item, str):
            right = stack.pop()
            if not right[0] and item in ("/", "//", "mod"):
                raise NoResultError("division by zero")
            stack[-1] = _OPERATORS[item](*stack[-1], *right)
        elif item:
            stack.append(item)
            from_integers = from_integers and is_integer(item)
    return rounded(*stack[0], from_integers)


def value_of(term: Term, values: Mapping[Term, Value]) -> Value:
    """The value of a term whose variables all have one."""

    def postfix(part: Term) -> Iterator[str | Ratio | None]:
        if isinstance(part, Operation):
            yield from (*postfix(part.left), *postfix(part.right), part.operator)
        else:
            yield ratio(value_of(part, values))

    if isinstance(term, Operation):
        return evaluate(list(postfix(term)))
    return term.value if isinstance(term, Constant) else values[term]


def is_integer(number: Ratio) -> bool:
    """Of a value's ratio, which is in lowest terms."""
    return number[1] == 1 and number[0] in INTEGERS


def rounded(numerator: int, denominator: int, from_integers: bool) -> Value:
    """The value nearest to an exact result. Arithmetic on integers alone must stay within 64 bits."""
    whole, rest = divmod(numerator, denominator)
    if whole in INTEGERS and not rest:
        return whole
    if from_integers and whole not in INTEGERS:
        raise NoResultError("overflow")
    try:
        real = numerator / denominator
    except OverflowError:
        raise NoResultError("overflow") from None
    return canonical(real) if real.is_integer() else real


def compare(left: Value, right: Value) -> int:
    """Negative, zero or positive as `left` is below, level with or above `right`."""
    first, second = exact(left), exact(right)
    if first is not None and second is not None:
        return (first > second) - (first < second)
    if first is not None or second is not None:
        raise NoResultError("ordering a number against text")
    return (str(left) > str(right)) - (str(left) < str(right))


def rank(value: Value) -> tuple[bool, int | Fraction, str]:
    """A key for the total order of `min` and `max`."""
    number = exact(value)
    return number is None, number or 0, value if isinstance(value, str) else ""
