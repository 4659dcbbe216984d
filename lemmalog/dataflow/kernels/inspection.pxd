from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.costs cimport to_confidence
from lemmalog.dataflow.kernels.encoding cimport encode_row
from lemmalog.dataflow.kernels.index cimport Index
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols, decode
from lemmalog.dataflow.kernels.zset cimport decode_row
