from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.execution cimport Frame, Run, Sink
from lemmalog.dataflow.kernels.heap cimport Heap
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *

cdef class Distinct(Sink):
    cdef readonly Arrangement table
    cdef Words near, withdrawn
    cdef Buffer far_buffer
    cdef i64 far_count, threshold, relabels

    cdef reset(self)
    cdef _revoke(self, Run run, Frame frame, i64 count)
    cdef _offer(self, Run run, Frame frame, i64 count)
    cdef _doom(self, u32 row)
    cdef _propose(self, u32 row, i64 cost, u32 support)
    cdef check_claims(self)
    cdef bint withdraw(self) except -1
    cdef finish_withdrawing(self)
    cdef Words survivors(self)
    cdef restore(self, Words rows)
    cdef take_claims(self)
    cdef offer_claims(self, Words rows)
    cdef bint promote(self, i64 stamp, bint relabel) except -1
    cdef finish_promoting(self)
    cdef sample_far(self, Heap costs)
    cdef advance(self, i64 threshold)
