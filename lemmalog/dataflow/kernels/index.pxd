from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.slots cimport Slots, hash_rows

cdef class Index:
    cdef object __weakref__
    cdef readonly tuple columns
    cdef Words key
    cdef Slots slots
    cdef Buffer pool_buffer
    cdef p_u32 pool
    cdef i64 pool_used, indexed

    cdef p_u32 find(self, u32 hashed) noexcept
    cdef p_u32 bucket(self, p_u32 slot) noexcept
    cdef add(self, p_u32 cells, i64 arity, p_u8 flags, i64 count)
    cdef _grow(self, p_u32 slot)
    cdef bury(self, p_u32 cells, p_u8 flags)
    cdef reset(self)
