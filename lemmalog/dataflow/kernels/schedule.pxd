from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.index cimport Index
from lemmalog.dataflow.kernels.memory cimport Words, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols, decode

cdef class Schedule(Index):
    cdef p_Due entries
    cdef Words ends
    cdef Symbols symbols
    cdef bint strict

    cdef add(self, p_u32 cells, i64 arity, p_u8 flags, i64 count)
    cdef i64 _second(self, u32 code) except? -1
    cdef _add_run(self, i64 start, i64 stop)
    cdef _sort(self, i64 start, i64 stop)
    cdef find_due(self, i64 after, i64 until, Words rows)
    cdef i64 first_due(self, i64 after, p_u8 flags) noexcept
    cdef i64 _seek(self, i64 run, i64 after) noexcept
    cdef bury(self, p_u32 cells, p_u8 flags)
    cdef reset(self)
