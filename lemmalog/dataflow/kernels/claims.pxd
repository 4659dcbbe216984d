from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.index cimport Index
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.slots cimport hash_rows

cdef claim(Arrangement table, u32 row, u32 source, i64 cost, object opener)
cdef disclaim(Arrangement table, u32 row, u32 source, object opener)
cdef set_claim(Arrangement table, u32 row, u32 source, i64 cost)
cdef Arrangement shared_claims(Arrangement table, object opener)
