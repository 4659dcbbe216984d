"""The steps that compute and compare values.

A binding whose arithmetic fails is not dropped at once, since a later literal may be the guard that rules it out.
It goes on as a suspect, with register 0 naming its fault and NONE for what it could not compute, and `Screen`
reports it if it reaches the end.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import cython

from lemmalog.language import arithmetic
from lemmalog.language.arithmetic import NoResultError
from lemmalog.language.syntax import Operation, Term
from lemmalog.values import ratio

if not cython.compiled:
    from .execution import Frame, Run, Step, new_registers
    from .memory import Buffer, Words, new_buffer, new_words
    from .native import (
        CHUNK,
        FIRST_SYMBOL,
        INT64_MIN,
        NONE,
        Bool,
        Ratio,
        add_overflows,
        f64,
        i64,
        isnan,
        multiply_overflows,
        p_i64,
        p_Ratio,
        p_u32,
        subtract_overflows,
        u32,
    )
    from .symbols import decode

# In a compiled expression, operators are the words below CHUNK. Others are the offsets of registers, of which the
# first is never an operand.
_OPERATORS = ("+", "-", "*", "/", "//", "mod")
_ADD = cython.declare(u32, 0)
_SUBTRACT = cython.declare(u32, 1)
_MULTIPLY = cython.declare(u32, 2)
_DIVIDE = cython.declare(u32, 3)
_FLOOR = cython.declare(u32, 4)

_EXACT_FLOATS = cython.declare(i64, 2**53)
_STEPS_IN_PYTHON = cython.declare(i64, 150)
_STEPS_TO_INTERN = cython.declare(i64, 20)

# The outcomes of a comparison that each operator accepts, as bits: below, level, above.
_ACCEPTED = {"<": 1, "=<": 3, ">": 4, ">=": 6}


@cython.cclass
class Fallible(Step):
    """`names` has the register of each variable to show in the sample of a fault."""

    names: dict[str, int]

    @cython.cfunc
    def suspect(self, run: Run, frame: Frame, position: i64, cause: str) -> Bool:
        """Note a fault in a binding. Returns whether the binding should go on."""
        if not run.reporting or run.rule in run.faults:
            return False
        if not frame.cells[position]:
            codes = {name: frame.cells[register * CHUNK + position] for name, register in self.names.items()}
            run.suspects.append((cause, codes))
            frame.cells[position] = len(run.suspects)
        return True

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        suspects: i64 = len(run.suspects)
        self.select(run, frame, self.test(run, frame, count), count)
        if len(run.suspects) > suspects:
            del run.suspects[suspects:]

    @cython.cfunc
    def test(self, run: Run, frame: Frame, count: i64) -> i64:
        """Put the positions of the bindings that go on in `frame.rows`, and return their number."""
        return 0


@cython.cclass
class Compute(Fallible):
    """Puts the value of an expression in a register, which must be among those carried."""

    operands: dict[Term, int]
    program: Words
    target: i64
    stack: Buffer

    def __init__(
        self,
        following: Step,
        carried: Iterable[int],
        names: dict[str, int],
        expression: Operation,
        operands: Mapping[Term, int],
        target: int,
    ) -> None:
        Step.__init__(self, following, carried)
        self.names, self.operands, self.target = names, dict(operands), target * CHUNK
        self.program = new_words(self._postfix(expression))
        self.stack = new_buffer(None)
        self.stack.reserve(cython.sizeof(Ratio) * (self.program.count + 2))

    def _postfix(self, term: Term) -> list[int]:
        if isinstance(term, Operation):
            return [*self._postfix(term.left), *self._postfix(term.right), _OPERATORS.index(term.operator)]
        return [self.operands[term] * CHUNK]

    @cython.cfunc
    def test(self, run: Run, frame: Frame, count: i64) -> i64:
        kept: i64 = 0
        i: i64
        for i in range(count):
            code: u32 = self._in_64_bits(run, frame.cells + i)
            goes_on: Bool = True
            if code == NONE:
                try:
                    code = self._exactly(run, frame.cells + i)
                except NoResultError as error:
                    goes_on = self.suspect(run, frame, i, str(error))
            elif code >= FIRST_SYMBOL:
                run.budget.spend(_STEPS_TO_INTERN)
            frame.cells[self.target + i] = code
            frame.rows[kept] = i
            kept += goes_on
        return kept

    @cython.cfunc
    def _in_64_bits(self, run: Run, binding: p_u32) -> u32:
        """The code of the result, or NONE if 64-bit fractions cannot find it."""
        scratch: p_i64 = cython.cast(p_i64, self.stack.data)
        stack: p_Ratio = cython.cast(p_Ratio, scratch + 4)
        depth: i64 = 0
        c: i64
        for c in range(self.program.count):
            word: u32 = self.program.at[c]
            if word < CHUNK:
                depth -= 1
                stack[depth - 1] = _apply(word, stack[depth - 1], stack[depth], scratch)
            elif binding[word] == NONE:
                return NONE
            else:
                stack[depth] = run.symbols.ratio(binding[word])
                depth += 1
            if not stack[depth - 1].denominator:
                return NONE
        numerator: i64 = stack[0].numerator
        denominator: i64 = stack[0].denominator
        if denominator == 1 or numerator % denominator == 0:
            return run.symbols.encode_integer(numerator if denominator == 1 else numerator // denominator)
        if -_EXACT_FLOATS < numerator < _EXACT_FLOATS and denominator < _EXACT_FLOATS:
            return run.symbols.encode(cython.cast(f64, numerator) / cython.cast(f64, denominator))
        return NONE

    @cython.cfunc
    def _exactly(self, run: Run, binding: p_u32) -> u32:
        run.budget.spend(_STEPS_IN_PYTHON)
        postfix = []
        c: i64
        for c in range(self.program.count):
            word: u32 = self.program.at[c]
            if word >= CHUNK and binding[word] == NONE:
                return NONE
            postfix.append(_OPERATORS[word] if word < CHUNK else ratio(decode(run.symbols.values, binding[word])))
        return run.symbols.encode(arithmetic.evaluate(postfix))


@cython.cfunc
def _apply(operator: u32, left: Ratio, right: Ratio, scratch: p_i64) -> Ratio:
    failed: Ratio = Ratio(0, 0)
    if multiply_overflows(left.denominator, right.denominator, scratch + 2):
        return failed
    if operator == _MULTIPLY:
        return failed if multiply_overflows(left.numerator, right.numerator, scratch) else Ratio(scratch[0], scratch[2])
    # Both over their common denominator.
    if multiply_overflows(left.numerator, right.denominator, scratch):
        return failed
    if multiply_overflows(right.numerator, left.denominator, scratch + 1):
        return failed
    first: i64 = scratch[0]
    second: i64 = scratch[1]
    if operator == _ADD:
        return failed if add_overflows(first, second, scratch) else Ratio(scratch[0], scratch[2])
    if operator == _SUBTRACT:
        return failed if subtract_overflows(first, second, scratch) else Ratio(scratch[0], scratch[2])
    if second == 0 or INT64_MIN in (first, second):
        return failed
    if operator == _DIVIDE:
        return Ratio(first, second) if second > 0 else Ratio(-first, -second)
    return Ratio(first // second, 1) if operator == _FLOOR else Ratio(first % second, scratch[2])


@cython.cclass
class Filter(Fallible):
    """Keeps the bindings in which two registers compare as the operator says."""

    registers: Words
    accepted: u32
    unequal: Bool

    def __init__(
        self, following: Step, carried: Iterable[int], names: dict[str, int], operator: str, registers: Iterable[int]
    ) -> None:
        Step.__init__(self, following, carried)
        self.names, self.registers = names, new_registers(registers)
        self.accepted, self.unequal = _ACCEPTED.get(operator, 0), operator == "\\="

    @cython.cfunc
    def test(self, run: Run, frame: Frame, count: i64) -> i64:
        lefts: p_u32 = frame.cells + self.registers.at[0]
        rights: p_u32 = frame.cells + self.registers.at[1]
        kept: i64 = 0
        i: i64
        for i in range(count):
            left: u32 = lefts[i]
            right: u32 = rights[i]
            frame.rows[kept] = i
            if NONE in (left, right):
                kept += 1
            elif not self.accepted:
                kept += (left != right) == self.unequal
            elif left < FIRST_SYMBOL and right < FIRST_SYMBOL:
                kept += self.accepted >> ((left >= right) + (left > right)) & 1
            else:
                try:
                    kept += self.accepted >> _outcome(run, left, right) & 1
                except NoResultError as error:
                    kept += self.suspect(run, frame, i, str(error))
        return kept


@cython.cfunc
def _outcome(run: Run, left: u32, right: u32) -> u32:
    """0, 1 or 2 as the left value is below, level with or above the right."""
    if left == right:
        return 1
    first: f64 = run.symbols.number(left)
    second: f64 = run.symbols.number(right)
    if first < second or first > second:
        return 2 * (first > second)
    values = run.symbols.values
    if isnan(first) and isnan(second):
        return 2 * (cython.cast(str, decode(values, left)) > cython.cast(str, decode(values, right)))
    run.budget.spend(_STEPS_IN_PYTHON)
    return arithmetic.compare(decode(values, left), decode(values, right)) + 1


@cython.cclass
class Screen(Step):
    """Reports and drops the suspects that met the rest of the body."""

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        if not run.suspects:
            self.forward(run, frame, count, self.next)
            return
        kept: i64 = 0
        i: i64
        for i in range(count):
            if frame.cells[i]:
                run.report(frame.cells[i])
            else:
                frame.rows[kept] = i
                kept += 1
        self.select(run, frame, kept, count)
