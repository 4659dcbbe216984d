from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.claims cimport set_claim, shared_claims
from lemmalog.dataflow.kernels.memory cimport Words, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Dictionary, Symbols

cdef class Exporter:
    cdef Dictionary dictionary
    cdef list blocks
    cdef Words rows, saved
    cdef i64 size

    cdef add(self, Arrangement table, bint whole)
    cdef _add(self, Arrangement table, Arrangement owner, bint whole)
    cdef i64 _field(self, Arrangement table, bint shared, i64 position, i64 field) noexcept
    cdef object _column(self, Arrangement table, bint shared, i64 field)

cdef import_block(Arrangement table, object block, Words codes, bint backward, object opener)
