from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols, decode
from lemmalog.dataflow.kernels.zset cimport decode_row

cdef class Fold:
    cdef add(self, Symbols symbols, p_u32 codes, i64 weight)
    cdef object result(self, i64 members)
    cdef purge(self)

cdef class Bag:
    cdef list added, removed

    cdef add(self, object item, i64 weight)
    cdef purge(self)
    cdef object least(self)

cdef Fold new_fold(str function, i64 width)
