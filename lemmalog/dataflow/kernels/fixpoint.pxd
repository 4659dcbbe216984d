from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.circuit cimport Circuit
from lemmalog.dataflow.kernels.distinct cimport Distinct
from lemmalog.dataflow.kernels.execution cimport Meter, Run
from lemmalog.dataflow.kernels.heap cimport Heap
from lemmalog.dataflow.kernels.memory cimport Words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.routing cimport Route

cdef class Stratum:
    cdef readonly list tables
    cdef readonly list due
    cdef i64 votes
    cdef readonly i64 level
    cdef public Meter meter
    cdef bint scheduled

    cdef evaluate(self, Run run)
    cdef rest(self)
    cdef _start(self, Run run, i64 phase)
    cdef _meet(self, Run run)
