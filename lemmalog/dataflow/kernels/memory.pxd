from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.native cimport *

cdef class Buffer:
    cdef p_u8 data
    cdef i64 size
    cdef Budget budget
    cdef object mapping

    cdef p_u8 reserve(self, i64 size) except NULL
    cdef resize(self, i64 size)
    cdef _map(self, i64 size)

cdef class Words(Buffer):
    cdef p_u32 at
    cdef i64 count

    cdef p_u32 extend(self, i64 count) except NULL
    cdef append(self, u32 word)
    cdef clear(self)

cdef Buffer new_buffer(Budget budget)
cdef Words new_words(object words)
