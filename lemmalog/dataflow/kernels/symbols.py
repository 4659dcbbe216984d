"""Values as 32-bit codes. Equal values have equal codes, so joins never look at a value.

Integers from -2**28 to about 2.95e9, which covers Unix time until 2063, are coded directly and in order. All other
values are interned, and swept away once nothing holds their code.
"""

from __future__ import annotations

from collections.abc import Sequence

import cython

from lemmalog.values import Value, canonical, is_numeral

if not cython.compiled:
    from .budget import Budget
    from .memory import Buffer, Words, new_buffer, new_words
    from .native import (
        CHUNK,
        FIRST_SYMBOL,
        NAN,
        NONE,
        ZERO_CODE,
        Bool,
        Chunk,
        PyList_GET_ITEM,
        PyLong_AsLongLongAndOverflow,
        PyUnicode_DATA,
        PyUnicode_IS_ASCII,
        Ratio,
        f64,
        fabs,
        i64,
        isnan,
        memcmp,
        p_f64,
        p_u8,
        p_u32,
        prefetch,
        rint,
        u32,
        u64,
    )
    from .slots import Slots, mix

_TEXT_OFFSET = cython.declare(i64, 56)  # about where the characters of a short text are, in its object
_LEAST_GARBAGE = cython.declare(i64, 1 << 20)


def decode(values: list[Value], code: u32) -> Value:
    if code < FIRST_SYMBOL:
        return code - ZERO_CODE
    return values[code - FIRST_SYMBOL]


def _hash(value: object) -> u32:
    hashed: u64 = cython.cast(i64, hash(value))
    return mix(mix(hashed >> 32) ^ cython.cast(u32, hashed))


@cython.cfunc
@cython.inline
def _is_same(left: object, right: object) -> Bool:
    if type(left) is str and type(right) is str and PyUnicode_IS_ASCII(left) and PyUnicode_IS_ASCII(right):
        length: i64 = len(cython.cast(str, left))
        return length == len(cython.cast(str, right)) and not memcmp(
            PyUnicode_DATA(left), PyUnicode_DATA(right), length
        )
    return left == right


def _footprint(value: object) -> i64:
    """Roughly the bytes that an interned value takes as a Python object."""
    return 64 + len(value) if type(value) is str else 40


class Symbols:
    """A sweep replaces `values` rather than changing it, so whoever keeps the list can still decode old codes."""

    numbers: p_f64
    exported: p_u32  # scratch for a `Dictionary`, which leaves it zero

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.values: list[Value] = []
        self.slots = Slots(budget)
        self.number_buffer = new_buffer(budget)
        self.export_buffer = new_buffer(budget)
        self.unused = new_words(())
        self.marks: Buffer = new_buffer(None)
        self.size = self.marked = self.sweeps = 0
        self.sweep_at = min(_LEAST_GARBAGE, budget.max_memory // 16)

    def encode(self, value: object) -> u32:
        """The code of a value. Raises `DataError` for anything else."""
        if type(value) is int:
            overflow: cython.int = 0
            integer: i64 = PyLong_AsLongLongAndOverflow(value, cython.address(overflow))
            if not overflow:
                return self.encode_integer(integer)
        elif type(value) is str or type(value) is float:
            if type(value) is str and PyUnicode_IS_ASCII(value) and len(value) < 1000:
                return self._intern(value)
            code: u32 = self._find(value, _hash(value))  # what is interned is canonical, and needs no check
            if code != NONE:
                return code
        value = canonical(value)
        return self.encode_integer(value) if type(value) is int else self._intern(value)

    def encode_integer(self, integer: i64) -> u32:
        if -ZERO_CODE <= integer < FIRST_SYMBOL - ZERO_CODE:
            return integer + ZERO_CODE
        return self._intern(integer)

    def find_texts(self, values: list[object], codes: p_u32) -> None:
        """Give up to CHUNK values their codes if they are known texts, or else NONE, overlapping the cache misses."""
        hashes = cython.declare(Chunk)
        at: p_u32 = self.slots.at
        texts = cython.declare(Chunk)
        count: i64 = 0
        i: i64
        text: i64
        for i in range(len(values)):
            codes[i] = NONE
            if type(values[i]) is str:
                hashes[count], texts[count] = _hash(values[i]), i
                prefetch(at + 2 * cython.cast(i64, hashes[count] >> self.slots.shift))
                count += 1
        known: i64 = 0
        for text in range(count):
            slot: i64 = hashes[text] >> self.slots.shift
            while (at[2 * slot + 1] != 0) & (at[2 * slot] != hashes[text]):
                slot = (slot + 1) & self.slots.mask
            hashes[known], texts[known] = at[2 * slot + 1], texts[text]  # from here on, `hashes` has codes
            known += at[2 * slot + 1] != 0
        for text in range(known):
            prefetch(PyList_GET_ITEM(self.values, hashes[text] - FIRST_SYMBOL))
            prefetch(cython.cast(p_u8, PyList_GET_ITEM(self.values, hashes[text] - FIRST_SYMBOL)) + _TEXT_OFFSET)
        for text in range(known):
            if _is_same(self.values[hashes[text] - FIRST_SYMBOL], values[texts[text]]):
                codes[texts[text]] = hashes[text]

    def encode_all(self, values: Sequence[Value]) -> Words:
        """The code of each value of a `Dictionary`."""
        codes: Words = new_words(())
        self.slots.reserve(len(values) - self.slots.used)
        start: i64
        i: i64
        for start in range(0, len(values), CHUNK):
            chunk: list[object] = list(values[start : start + CHUNK])
            found: p_u32 = codes.extend(CHUNK)
            self.find_texts(chunk, found)
            for i in range(len(chunk)):
                if found[i] == NONE:
                    found[i] = self.encode(chunk[i])
            codes.count += len(chunk)
        return codes

    def _find(self, value: object, hashed: u32) -> u32:
        slot: i64 = hashed >> self.slots.shift
        while self.slots.at[2 * slot + 1]:
            code: u32 = self.slots.at[2 * slot + 1]
            if self.slots.at[2 * slot] == hashed and _is_same(self.values[code - FIRST_SYMBOL], value):
                return code
            slot = (slot + 1) & self.slots.mask
        return NONE

    def _intern(self, value: Value) -> u32:
        hashed: u32 = _hash(value)
        code: u32 = self._find(value, hashed)
        if code != NONE:
            return code
        index: i64 = self.unused.at[self.unused.count - 1] if self.unused.count else len(self.values)
        if index >= NONE - FIRST_SYMBOL:
            raise MemoryError
        self.slots.reserve(1)
        self.numbers = cython.cast(p_f64, self.number_buffer.reserve(8 * index + 8))
        self.exported = cython.cast(p_u32, self.export_buffer.reserve(4 * index + 4))
        self.numbers[index] = NAN
        if not isinstance(value, str) or (value and cython.cast(str, value)[0] <= "9" and is_numeral(value)):
            self.numbers[index] = float(value)
        self.budget.charge(_footprint(value))
        self.size += _footprint(value)
        if self.unused.count:
            self.unused.count -= 1
            self.values[index] = value
        else:
            self.values.append(value)
        self.slots.put(hashed, FIRST_SYMBOL + index)
        return FIRST_SYMBOL + index

    def number(self, code: u32) -> f64:
        """The float nearest to the number that a value counts as; NaN for other text."""
        return code - ZERO_CODE if code < FIRST_SYMBOL else self.numbers[code - FIRST_SYMBOL]

    def ratio(self, code: u32) -> Ratio:
        """The number that a value counts as, if it is an integer or a short decimal."""
        if code < FIRST_SYMBOL:
            return Ratio(code - ZERO_CODE, 1)
        value = self.values[code - FIRST_SYMBOL]
        if type(value) is int:
            return Ratio(value, 1)
        number: f64 = self.numbers[code - FIRST_SYMBOL]
        if isnan(number) or (type(value) is str and (len(value) > 15 or number == 0)):
            return Ratio(0, 0)
        # No two decimals of 15 digits share a float, so the first that gives this float is the one it stands for.
        scale: f64 = 1
        while scale < 1e16 and fabs(number * scale) < 1e15:
            if rint(number * scale) / scale == number:
                return Ratio(cython.cast(i64, rint(number * scale)), cython.cast(i64, scale))
            scale *= 10
        return Ratio(0, 0)

    def start_marking(self) -> None:
        self.marks.reserve(len(self.values))
        self.marked = 0

    def mark(self, codes: p_u32, count: i64) -> None:
        """Keep these codes through the coming sweep."""
        i: i64
        for i in range(count):
            if FIRST_SYMBOL <= codes[i] < NONE:
                self.marks.data[codes[i] - FIRST_SYMBOL] = 1
        self.marked += count

    def sweep(self) -> None:
        """Forget the unmarked values. The next sweep is due when new values have paid for it."""
        i: i64
        for i in range(self.unused.count):
            self.marks.data[self.unused.at[i]] = 1
        values = self.values
        for i in range(len(values)):
            if not self.marks.data[i]:
                if values is self.values:
                    self.values = values.copy()
                self.slots.remove(self.slots.seek(_hash(values[i]), FIRST_SYMBOL + i))
                self.budget.charge(-_footprint(values[i]))
                self.size -= _footprint(values[i])
                self.values[i] = 0
                self.unused.append(i)
        self.marks = new_buffer(None)
        self.sweeps += 1
        paid: i64 = max(_LEAST_GARBAGE, self.size // 2 + self.marked + 4 * len(values))
        self.sweep_at = self.size + min(paid, self.budget.max_memory // 16)


class Dictionary:
    """Renumbers codes so that they refer to a list of just their own `values`. `finish` must follow, come what may."""

    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.values: list[Value] = []
        self.numbered = new_words(())
        self.size = 0
        """Roughly the bytes of the values."""

    def renumber(self, code: u32) -> u32:
        if code < FIRST_SYMBOL:
            return code
        exported: p_u32 = self.symbols.exported + (code - FIRST_SYMBOL)
        if not exported[0]:
            value = self.symbols.values[code - FIRST_SYMBOL]
            self.numbered.append(code - FIRST_SYMBOL)
            exported[0] = FIRST_SYMBOL + len(self.values)
            self.values.append(value)
            self.size += _footprint(value)
        return exported[0]

    def finish(self) -> None:
        i: i64
        for i in range(self.numbered.count):
            self.symbols.exported[self.numbered.at[i]] = 0
