from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.execution cimport Run, Sink
from lemmalog.dataflow.kernels.memory cimport Words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.plan cimport Plan
from lemmalog.dataflow.kernels.routing cimport Route

cdef class Circuit:
    cdef readonly object rule
    cdef readonly Arrangement head
    cdef readonly list atoms, plans, inputs
    cdef readonly list[Arrangement] arrangements
    cdef readonly Sink sink
    cdef readonly i64 external, added
    cdef readonly bint invents, certain
    cdef public bint arriving, leaving
    cdef str text
    cdef readonly object planner
    cdef list negated, retired, written
    cdef list[Route] routes
    cdef dict connections
    cdef bint due
    cdef i64 version

    cdef start(self, Run run)
    cdef recurse(self, Run run)
    cdef rederive(self, Run run, Words rows)
    cdef bint is_costly(self) except -1
    cpdef prepare(self)
    cdef _propagate(self, Run run, i64 start, i64 stop)
    cdef bint _is_barren(self, Run run, i64 seed) except -1
    cdef _execute(self, Run run, i64 seed)
    cdef bint _supply(self, Run run, Plan plan) noexcept
    cdef Plan _plan(self, i64 seed)
    cdef _retire(self)
