from lemmalog.dataflow.kernels.memory cimport Buffer, new_buffer
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.zset cimport ZSet, new_zset

cdef class Partition:
    cdef readonly i64 shard, shards
    cdef Symbols symbols
    cdef Buffer digests
    cdef i64 sweeps

    cdef find_owners(self, p_u32 codes, i64 stride, i64 count, p_u32 owners)
