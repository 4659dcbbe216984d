from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.slots cimport Slots, hash_rows

cdef class Keys:
    cdef Words columns
    cdef p_u32 cells
    cdef p_u8 flags
    cdef i64 arity, count
    cdef Buffer grouped

    cdef void point(self, p_u32 cells, i64 arity, p_u8 flags, i64 count) noexcept
    cdef i64 read(self, i64 start, p_u32 hashes, p_u32 rows) noexcept
    cdef i64 estimate(self, Budget budget) except -1
    cdef group(self)
