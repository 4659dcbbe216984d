from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.execution cimport Frame, Run, Step
from lemmalog.dataflow.kernels.index cimport Index
from lemmalog.dataflow.kernels.memory cimport Words, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols

cdef class Plan:
    cdef readonly Step first
    cdef i64 width
    cdef list inputs
    cdef list[Arrangement] arrangements
    cdef list[Index] indexes
    cdef readonly list exchanges
    cdef Words codes
    cdef i64 sweeps

    cdef refresh(self)
    cdef Frame start(self, Run run)
    cdef execute(self, Run run)
