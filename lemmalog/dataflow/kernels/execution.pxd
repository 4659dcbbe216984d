from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols, decode

cdef class Frame:
    cdef Buffer buffer
    cdef i64 width
    cdef p_u32 cells, parents, rows, places, sizes
    cdef p_i64 costs, stamps
    cdef Frame below

    cdef Frame next(self)

cdef class Run:
    cdef Budget budget
    cdef Symbols symbols
    cdef Frame top
    cdef i64 phase, mark
    cdef public i64 clock
    cdef public object peers
    cdef public bint meets_at_start, meets_in_rounds
    cdef u8 before, after, blocked_before, blocked_after
    cdef bint costly, stamped, recursive, reporting
    cdef Words seeds
    cdef public str rule
    cdef readonly dict faults
    cdef readonly list undos
    cdef list suspects

    cdef enter(self, i64 phase)
    cdef i64 lap(self) noexcept
    cdef report(self, u32 suspect)

cdef class Meter:
    cdef readonly i64 rows_in, rows_out, nanoseconds

cdef class Step:
    cdef public Meter meter
    cdef readonly Step next
    cdef Words carried

    cdef push(self, Run run, Frame frame, i64 count)
    cdef call(self, Run run, Frame frame, i64 count)
    cdef forward(self, Run run, Frame frame, i64 count, Step target)
    cdef copy(self, Run run, Frame source, Frame target, p_u32 positions, i64 count)
    cdef select(self, Run run, Frame frame, i64 kept, i64 count)

cdef class Sink:
    cdef absorb(self, Run run, Frame frame, p_u32 registers, i64 count)

cpdef Words new_registers(object registers)
