from libc.math cimport exp, floor, log, log10, pow

from lemmalog.dataflow.kernels.native cimport *

cpdef i64 to_cost(object confidence) except -1
cpdef f64 to_confidence(i64 cost) noexcept
