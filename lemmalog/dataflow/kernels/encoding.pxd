from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.zset cimport ZSet

cdef object as_row(object row)
cdef encode_row(Symbols symbols, object row, p_u32 cells)
cdef encode_rows(Symbols symbols, object rows, ZSet zset)
