from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.index cimport Index
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.slots cimport hash_rows, shift_for

cdef class Table:
    cdef readonly i64 arity, count, buried, kept
    cdef Budget budget
    cdef Buffer slot_buffer
    cdef p_u32 slots
    cdef u32 mask, shift
    cdef Words identity
    cdef list[Buffer] buffers
    cdef list indexes
    cdef i64 widths[COLUMNS]
    cdef i64 capacity
    cdef p_u8 flags
    cdef p_u32 cells, sources
    cdef p_Tally tallies
    cdef p_i64 stamps, costs, others, claims

    cdef enable(self, i64 column)
    cdef reserve(self, i64 more)
    cdef _resize(self, i64 capacity)
    cdef _point(self)
    cdef locate(self, p_u32 cells, i64 stride, p_u32 offsets, i64 count, p_u32 rows, bint insert)
    cdef _rehash(self, i64 rows)
    cdef hash_at(self, p_u32 rows, i64 count, Words columns, p_u32 hashes)
    cdef u32 locate_one(self, p_u32 cells, bint insert) except? 0
    cdef void prefetch_state(self, u32 row) noexcept
    cdef refresh(self, Index index)
    cdef refresh_all(self)
    cdef erase(self, i64 start, i64 stop)
    cdef bury(self, u32 row)
    cdef compact(self)
