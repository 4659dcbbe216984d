from lemmalog.dataflow.kernels.native cimport *

cdef class Budget:
    cdef readonly i64 memory
    cdef readonly i64 steps
    cdef readonly object limits
    cdef readonly str inventor
    cdef public object progress
    cdef readonly i64 max_memory
    cdef i64 max_steps, max_write_steps, max_query_steps, max_recursion_steps, ceiling, excused, deadline, checkpoint, reported
    cdef i64 requests, room
    cdef f64 expires
    cdef bint reading, losing
    cdef public bint enforced

    cpdef start(self, bint reading)
    cpdef grow(self)
    cdef charge(self, i64 size)
    cdef spend(self, i64 steps)
    cdef confine(self, str inventor)
    cdef _check(self)
