from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.slots cimport Slots, mix

cdef class Symbols:
    cdef list values
    cdef Slots slots
    cdef Buffer number_buffer, export_buffer, marks
    cdef p_f64 numbers
    cdef p_u32 exported
    cdef Words unused
    cdef Budget budget
    cdef i64 size, sweep_at, marked, sweeps

    cpdef u32 encode(self, object value) except? 0
    cdef u32 encode_integer(self, i64 integer) except? 0
    cdef find_texts(self, list[object] values, p_u32 codes)
    cdef Words encode_all(self, object values)
    cdef u32 _find(self, object value, u32 hashed) except? 0
    cdef u32 _intern(self, object value) except? 0
    cdef f64 number(self, u32 code) noexcept
    cdef Ratio ratio(self, u32 code) except *
    cdef start_marking(self)
    cdef mark(self, p_u32 codes, i64 count)
    cdef sweep(self)

cdef class Dictionary:
    cdef Symbols symbols
    cdef list values
    cdef Words numbered
    cdef i64 size

    cdef u32 renumber(self, u32 code) except? 0
    cdef finish(self)

cdef object decode(list values, u32 code)
cdef u32 _hash(object value) except? 0
cdef i64 _footprint(object value) except -1
