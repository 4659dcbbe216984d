"""Words for a budget that ran out."""

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.budget import ExhaustedError
from lemmalog.errors import LimitError, brief

EXHAUSTION = (ExhaustedError, MemoryError)


def refusal(error: Exception, graph: Graph) -> LimitError:
    """The error for a request that the graph has just stopped. It names the rule that was running."""
    limits = graph.budget.limits
    budget = error.args[0] if isinstance(error, ExhaustedError) else None
    rule = graph.running()
    culprit = f"`{brief(rule)}`" if rule else "the request"
    if budget == "recursion_steps":
        cause = f"{culprit} still computed new values after {limits.recursion_steps:,} steps"
        return LimitError(cause, f"bound it with a comparison, or raise {_option(budget)}")
    if budget in ("steps", "query_steps", "seconds"):
        cause = f"{culprit} took more than {getattr(limits, budget):,} {budget.removeprefix('query_')}"
        return LimitError(cause, f"check that its atoms share variables, or raise {_option(budget)}")
    if budget == "derivations":
        return LimitError(f"{culprit} derives one fact in 2**32 ways", "check that its atoms share variables")
    if budget == "memory":
        whole = "the space past" if graph.budget.max_memory == limits.memory else "a shard past its share of"
        cause = f"{culprit} took {whole} {limits.memory:,} bytes"
        return LimitError(cause, f"derive or store fewer facts, or raise {_option(budget)}")
    return LimitError(f"{culprit} ran the machine out of memory", "derive or store fewer facts")


def _option(limit: str) -> str:
    return f"the limit `{limit}` (--max-{limit.replace('_', '-')})"
