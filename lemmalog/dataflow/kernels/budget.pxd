from lemmalog.dataflow.kernels.native cimport *

cdef class Budget:
    cdef readonly i64 memory
    cdef readonly i64 steps
    cdef readonly object limits
    cdef readonly str inventor
    cdef public object progress
    cdef i64 max_memory, max_steps, max_recursion_steps, ceiling, deadline, checkpoint, reported
    cdef bint enforced

    cdef start(self)
    cpdef grow(self)
    cdef charge(self, i64 size)
    cdef spend(self, i64 steps)
    cdef confine(self, str inventor)
    cdef _check(self)
