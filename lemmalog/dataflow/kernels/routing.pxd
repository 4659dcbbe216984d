from lemmalog.dataflow.kernels.memory cimport Words, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.slots cimport Slots, hash_rows
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.table cimport Table

cdef class Route:
    cdef tuple columns, values
    cdef list circuits
    cdef Words lost, gained
    cdef i64 size, planned_size, version

cdef class Router:
    cdef Words key
    cdef dict routes
    cdef list[Route] listed
    cdef Slots slots
    cdef i64 sweeps, placed

    cdef deal(self, Table table, Words rows, bint lost, Symbols symbols, list[Route] taken)
    cdef _place(self, Symbols symbols)

cdef class Routes:
    cdef dict routers
    cdef Route everything
    cdef list[Route] taken
    cdef bint dealt

    cdef Route add(self, object circuit, object columns, object values, Table table)
    cdef remove(self, object circuit, Route route)
    cdef deal(self, Table table, Words lost, Words gained, Symbols symbols)
    cdef count(self, Table table)
    cdef clear(self)
