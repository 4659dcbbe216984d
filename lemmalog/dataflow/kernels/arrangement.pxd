from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.costs cimport to_confidence
from lemmalog.dataflow.kernels.index cimport Index
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.routing cimport Routes
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.table cimport Table
from lemmalog.dataflow.kernels.zset cimport ZSet, new_zset

cdef class Arrangement(Table):
    cdef readonly object relation
    cdef public object stratum, watcher
    cdef readonly list readers, writers
    cdef public tuple mirrors
    cdef Routes routes
    cdef Arrangement shared
    cdef Index sharers, firsts
    cdef Words lost, gained, claimed
    cdef Buffer log_buffer
    cdef p_Undo log
    cdef i64 logged, log_start, fresh, kept_before, tidied, planned_size, version, announced, claims_taken
    cdef bint untidy, is_mirror
    cdef readonly bint opened
    cdef public bint spread, asserted_abroad
    cdef readonly Arrangement replica
    cdef readonly i64 abroad, lost_abroad, gained_abroad
    cdef i64 abroad_before, replica_version

    cdef open(self)
    cdef save(self, u32 row)
    cdef weigh(self)
    cdef put(self, u32 row, bint present, i64 cost)
    cdef bint is_empty(self, u8 view) noexcept
    cdef settle(self)
    cdef object seal(self)
    cdef undo(self, object mark)
    cdef tidy(self)
    cpdef i64 size_version(self) noexcept
    cdef mark(self, Symbols symbols)
    cpdef i64 extent(self) noexcept
    cpdef tuple delta(self, Symbols symbols, bint exact)
    cpdef ZSet contents(self, Symbols symbols)
    cdef ZSet _copy(self, Words rows, p_i64 costs, Symbols symbols, bint exact)
    cdef i64 claim(self, u32 row) noexcept
