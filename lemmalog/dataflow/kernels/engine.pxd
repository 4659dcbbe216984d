from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.blocks cimport Exporter, import_block
from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.circuit cimport Circuit
from lemmalog.dataflow.kernels.claims cimport copy_claim, disclaim
from lemmalog.dataflow.kernels.collector cimport Collector
from lemmalog.dataflow.kernels.encoding cimport encode_rows
from lemmalog.dataflow.kernels.execution cimport Frame, Run
from lemmalog.dataflow.kernels.fixpoint cimport Stratum
from lemmalog.dataflow.kernels.memory cimport Words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.plan cimport Plan
from lemmalog.dataflow.kernels.routing cimport Route
from lemmalog.dataflow.kernels.symbols cimport Symbols
from lemmalog.dataflow.kernels.writes cimport put_rows, write_changes, write_rows
from lemmalog.dataflow.kernels.zset cimport ZSet, new_zset
