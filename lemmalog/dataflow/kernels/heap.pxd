from lemmalog.dataflow.kernels.memory cimport Buffer
from lemmalog.dataflow.kernels.native cimport *

cdef class Heap(Buffer):
    cdef p_i64 at
    cdef i64 count

    cdef push(self, i64 item)
    cdef i64 pop(self) noexcept

cdef class CostBag:
    cdef Heap added, removed

    cdef add(self, i64 cost, i64 weight)
    cdef i64 dearest(self) noexcept
