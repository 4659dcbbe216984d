from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.index cimport Index
from lemmalog.dataflow.kernels.native cimport *

cdef claim(Arrangement table, u32 row, u32 source, i64 cost, object opener)
cdef disclaim(Arrangement table, u32 row, u32 source, object opener)
cdef set_claim(Arrangement table, u32 row, u32 source, i64 cost)
cdef copy_claim(Arrangement original, u32 row, Arrangement table)
cdef Arrangement shared_claims(Arrangement table, object opener)
