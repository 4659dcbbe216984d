"""What the names in native.pxd mean."""

from typing import Any, Generic, Self, TypeAlias, TypeVar

_T = TypeVar("_T")

class Pointer(Generic[_T]):
    def __init__(self, address: Pointer[Any]) -> None: ...
    def __getitem__(self, offset: int) -> _T: ...
    def __setitem__(self, offset: int, item: _T) -> None: ...
    def __add__(self, offset: int) -> Self: ...
    def __sub__(self, other: Self) -> int: ...

Bool: TypeAlias = bool
u8: TypeAlias = int
u32: TypeAlias = int
u64: TypeAlias = int
i64: TypeAlias = int
f64: TypeAlias = float

class Tally:
    total: u32  # the row's derivations
    support: u32  # at most: those that have the row's cost and do not rest on the row itself

class Undo:
    """A row's state before a transaction changed it."""

    row: u32
    source: u32
    flags: u8
    tally: Tally
    stamp: i64
    cost: i64
    claim: i64

class Ratio:
    """An exact number. The denominator is positive, or 0 if there is no such number in 64 bits."""

    numerator: i64
    denominator: i64
    def __init__(self, numerator: i64, denominator: i64) -> None: ...

class Due:
    """An entry of a schedule."""

    second: i64
    row: u32

p_void: TypeAlias = Pointer[Any]
p_u8: TypeAlias = Pointer[u8]
p_u32: TypeAlias = Pointer[u32]
p_i64: TypeAlias = Pointer[i64]
p_f64: TypeAlias = Pointer[f64]
p_Tally: TypeAlias = Pointer[Tally]
p_Undo: TypeAlias = Pointer[Undo]
p_Ratio: TypeAlias = Pointer[Ratio]
p_Due: TypeAlias = Pointer[Due]

CHUNK: int  # rows that an operator handles at a time
Chunk: TypeAlias = Pointer[u32]  # an array of CHUNK words
Costs: TypeAlias = Pointer[i64]  # and of CHUNK costs

# The flags of a row. A view of a table is a mask of the first three.
KEPT: int  # present, both before and after the change that is being passed on
LOST: int  # present before it; with GAINED, at another cost
GAINED: int  # present after it
PENDING: int  # queued to be withdrawn or promoted
LOGGED: int  # saved in the undo log by this transaction
PRICED: int  # its cost may have been set since it was saved
BURIED: int  # dead for good: the same cells would get a new row

# The phases in which a plan runs; fixpoint.py tells what they do.
LOSS: int
RETURN: int
GAIN: int
RELABEL: int
READ: int

# The columns of a table, and their number.
FLAGS: int
CELLS: int
TALLIES: int
STAMPS: int
COSTS: int
OTHERS: int
SOURCES: int
CLAIMS: int
COLUMNS: int

NONE: u32  # no row, or no value
POOLED: u32  # above every row, so that an index can tell a row from a bucket
SEVERAL: u32  # the source of a row with several claims: the code of a negative integer, which is no source
FIRST_SYMBOL: u32  # codes from here up are interned; lower ones are integers
ZERO_CODE: i64  # the code of the integer 0
MAX_COST: i64  # where sums of costs saturate
MIX_1: u32  # odd multipliers for hashing
MIX_2: u32

def prefetch(address: Pointer[Any]) -> None: ...
def add_overflows(left: i64, right: i64, result: p_i64) -> bool: ...
def subtract_overflows(left: i64, right: i64, result: p_i64) -> bool: ...
def multiply_overflows(left: i64, right: i64, result: p_i64) -> bool: ...

# From the C library and from CPython.
NAN: f64
INT64_MAX: i64
INT64_MIN: i64
CLOCK_MONOTONIC: int
PyBUF_WRITABLE: int

class timespec:
    tv_sec: int
    tv_nsec: int

class Py_buffer:
    buf: p_u8

def fabs(number: f64) -> f64: ...
def isnan(number: f64) -> bool: ...
def rint(number: f64) -> f64: ...
def free(address: Pointer[Any]) -> None: ...
def qsort(items: Pointer[Any], count: int, size: int, compare: object) -> None: ...
def malloc(size: int) -> p_u8: ...
def realloc(address: Pointer[Any], size: int) -> p_u8: ...
def memcpy(target: Pointer[Any], source: Pointer[Any], size: int) -> None: ...
def memmove(target: Pointer[Any], source: Pointer[Any], size: int) -> None: ...
def memset(target: Pointer[Any], byte: int, size: int) -> None: ...
def clock_gettime(clock: int, time: object) -> int: ...
def PyErr_CheckSignals() -> int: ...
def PyObject_GetBuffer(exporter: object, view: object, flags: int) -> int: ...
def PyBuffer_Release(view: object) -> None: ...
def PyLong_AsLongLongAndOverflow(integer: object, overflow: object) -> i64: ...
def Py_INCREF(item: object) -> None: ...
def PyTuple_New(size: int) -> tuple[Any, ...]: ...
def PyTuple_SET_ITEM(items: tuple[Any, ...], position: int, item: object) -> None: ...
def memcmp(left: Pointer[Any], right: Pointer[Any], size: int) -> int: ...
def PyBytes_AsString(data: bytes) -> p_u8: ...
def PyObject_GC_UnTrack(container: object) -> None: ...
def PyList_GET_ITEM(items: list[Any], position: int) -> Pointer[Any]: ...
def PyUnicode_IS_ASCII(text: str) -> bool: ...
def PyBytes_FromStringAndSize(data: object, size: int) -> bytes: ...
def PyUnicode_DATA(text: str) -> p_u8: ...
