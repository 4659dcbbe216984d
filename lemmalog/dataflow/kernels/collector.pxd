from lemmalog.dataflow.kernels.execution cimport Frame, Run, Sink
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.table cimport Table
from lemmalog.dataflow.kernels.zset cimport ZSet, new_zset

cdef class Collector(Sink):
    cdef i64 arity, count, most
    cdef bint repeats
    cdef Table seen
    cdef ZSet rows

    cdef start(self, Run run, bint keep)
