from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.memory cimport Buffer, new_buffer
from lemmalog.dataflow.kernels.native cimport *

cdef class Slots:
    cdef Buffer buffer
    cdef p_u32 at
    cdef i64 used
    cdef u32 mask, shift

    cdef reserve(self, i64 more)
    cdef reset(self)
    cdef void clear(self) noexcept
    cdef _rebuild(self, i64 wanted, bint keep)
    cdef u32 seek(self, u32 hashed, u32 payload) noexcept
    cdef void put(self, u32 hashed, u32 payload) noexcept
    cdef void add(self, u32 hashed) noexcept
    cdef remove(self, u32 slot)

cdef u32 mix(u32 word) noexcept
cdef u32 shift_for(i64 entries) except 33
cdef void hash_rows(p_u32 cells, i64 stride, p_u32 offsets, i64 width, i64 count, p_u32 hashes) noexcept
