from lemmalog.dataflow.kernels.arrangement cimport Arrangement
from lemmalog.dataflow.kernels.budget cimport Budget
from lemmalog.dataflow.kernels.execution cimport Frame, Run, Sink
from lemmalog.dataflow.kernels.fixpoint cimport Stratum
from lemmalog.dataflow.kernels.folds cimport Fold, new_fold
from lemmalog.dataflow.kernels.heap cimport CostBag
from lemmalog.dataflow.kernels.memory cimport Words, new_words
from lemmalog.dataflow.kernels.native cimport *
from lemmalog.dataflow.kernels.symbols cimport Symbols, decode
