from lemmalog.dataflow.kernels.execution cimport Frame, Run, Step, new_registers
from lemmalog.dataflow.kernels.memory cimport Buffer, Words, new_buffer, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols, decode
