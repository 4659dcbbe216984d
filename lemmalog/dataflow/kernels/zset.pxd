from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.costs cimport to_confidence
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Dictionary, Symbols, decode

cdef class ZSet:
    cdef object __weakref__
    cdef readonly i64 arity, count, footprint
    cdef Buffer cell_buffer, cost_buffer
    cdef p_u32 cells
    cdef p_i64 costs
    cdef list values

    cdef p_u32 extend(self, i64 count) except NULL
    cpdef clear(self)
    cdef set_cost(self, i64 position, i64 cost)
    cdef i64 cost(self, i64 position) noexcept
    cpdef detach(self, Symbols symbols)
    cpdef attach(self, Symbols symbols)
    cpdef list rows(self, i64 start, i64 stop)
    cpdef list confidences(self, i64 start, i64 stop)

cdef ZSet new_zset(i64 arity, Symbols symbols, Budget budget)
cdef tuple decode_row(list values, p_u32 cells, i64 arity)
