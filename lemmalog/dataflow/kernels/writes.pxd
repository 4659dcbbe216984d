from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.claims cimport claim, disclaim
from lemmalog.dataflow.kernels.costs cimport to_cost
from lemmalog.dataflow.kernels.encoding cimport as_row, encode_values
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.zset cimport ZSet, new_zset

cdef write_rows(Arrangement table, ZSet rows, u32 source, i64 cost, object opener)
cdef put_rows(Arrangement table, ZSet rows, bint present)
cdef write_changes(
    object changes, u32 asserter, u32 retracter, object resolve, Symbols symbols, object opener, object divert
)
