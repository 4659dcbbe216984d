from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.zset cimport ZSet, new_zset

cdef object as_row(object row)
cdef encode_row(Symbols symbols, object row, p_u32 cells)
cdef ZSet encode_rows(Symbols symbols, object rows)
