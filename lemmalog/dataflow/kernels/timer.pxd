from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.circuit cimport Circuit
from lemmalog.dataflow.kernels.execution cimport Run
from lemmalog.dataflow.kernels.memory cimport Words, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.plan cimport Plan
from lemmalog.dataflow.kernels.schedule cimport Schedule
from lemmalog.dataflow.kernels.symbols cimport Symbols
