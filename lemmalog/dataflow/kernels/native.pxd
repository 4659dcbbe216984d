# The C types, constants and library functions that the kernels share. native.pyi describes them to the type checker.

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.math cimport NAN, fabs, isnan, rint
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc, qsort, realloc
from libc.string cimport memcmp, memcpy, memmove, memset
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

ctypedef bint Bool
ctypedef uint8_t u8
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int64_t i64
ctypedef double f64

cdef struct Tally:
    u32 total
    u32 support

cdef struct Undo:
    u32 row
    u32 source
    u8 flags
    Tally tally
    i64 stamp
    i64 cost
    i64 claim

cdef struct Ratio:
    i64 numerator
    i64 denominator

cdef struct Due:
    i64 second
    u32 row

ctypedef const void* p_void
ctypedef u8* p_u8
ctypedef u32* p_u32
ctypedef i64* p_i64
ctypedef f64* p_f64
ctypedef Tally* p_Tally
ctypedef Undo* p_Undo
ctypedef Ratio* p_Ratio
ctypedef Due* p_Due

cdef enum:
    CHUNK = 256
    SEVERAL = 1

    KEPT = 1
    LOST = 2
    GAINED = 4
    PENDING = 8
    LOGGED = 16
    BURIED = 32
    PRICED = 64

    LOSS = 0
    RETURN = 1
    GAIN = 2
    RELABEL = 3
    READ = 4

cdef enum:
    FLAGS, CELLS, TALLIES, STAMPS, COSTS, OTHERS, SOURCES, CLAIMS, COLUMNS

ctypedef u32 Chunk[CHUNK]
ctypedef i64 Costs[CHUNK]

cdef extern from *:
    const u32 NONE "0xFFFFFFFFU"
    const u32 POOLED "0x80000000U"
    const u32 FIRST_SYMBOL "0xC0000000U"
    const i64 ZERO_CODE "0x10000000LL"
    const i64 MAX_COST "(1LL << 61)"
    const u32 MIX_1 "0x9E3779B1U"
    const u32 MIX_2 "0x85EBCA6BU"

    void PyObject_GC_UnTrack(object) noexcept
    void* PyUnicode_DATA(object) noexcept
    bint PyUnicode_IS_ASCII(object) noexcept
    void prefetch "__builtin_prefetch"(const void*) noexcept
    bint add_overflows "__builtin_add_overflow"(i64, i64, i64*) noexcept
    bint subtract_overflows "__builtin_sub_overflow"(i64, i64, i64*) noexcept
    bint multiply_overflows "__builtin_mul_overflow"(i64, i64, i64*) noexcept
