from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.circuit cimport Circuit
from lemmalog.dataflow.kernels.execution cimport Frame, Run, Step, new_registers
from lemmalog.dataflow.kernels.memory cimport Words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.partition cimport Partition
from lemmalog.dataflow.kernels.plan cimport Plan
from lemmalog.dataflow.kernels.symbols cimport decode
from lemmalog.dataflow.kernels.zset cimport ZSet, new_zset
