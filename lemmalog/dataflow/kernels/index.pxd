from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.keys cimport Keys
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.slots cimport Slots, hash_rows

cdef class Index:
    cdef object __weakref__
    cdef readonly tuple columns
    cdef Words key
    cdef Keys keys
    cdef Slots slots
    cdef Buffer pool_buffer
    cdef p_u32 pool
    cdef i64 pool_used, indexed
    cdef u32 found, place

    cdef void find(self, p_u32 hashes, i64 count, p_u32 sizes, p_u32 places) noexcept
    cdef void _probe_all(self, p_u32 hashes, i64 count, p_u32 slots) noexcept
    cdef p_u32 rows_like(self, p_u32 cells) noexcept
    cdef add(self, p_u32 cells, i64 arity, p_u8 flags, i64 count)
    cdef _insert(self)
    cdef _make_buckets(self)
    cdef u32 _new_bucket(self, i64 capacity) except 0
    cdef bury(self, p_u32 cells, p_u8 flags)
    cdef reset(self)
