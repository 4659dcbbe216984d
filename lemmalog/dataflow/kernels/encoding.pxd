from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.zset cimport ZSet

cdef object as_row(object row)
cdef encode_row(Symbols symbols, object row, p_u32 cells)
cdef encode_rows(Symbols symbols, object rows, ZSet zset)
cdef encode_values(Symbols symbols, list[object] values, p_u32 codes, str unit, i64 last, i64 arity)
