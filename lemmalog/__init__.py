"""Lemmalog: a memory for LLM agents that is a deductive database.

A client of the daemon never needs the engine, nor an embedded space ZeroMQ, so each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lemmalog.errors import (
    AccessError,
    ConflictError,
    DataError,
    Error,
    LimitError,
    ModelError,
    ProtocolError,
    RuleError,
    StorageError,
    UnavailableError,
    UsageError,
)
from lemmalog.limits import Limits
from lemmalog.results import Added, Answer, Batch, Cleared, Commit, Explanation, Fault, Retracted, Update

if TYPE_CHECKING:
    from lemmalog import aio
    from lemmalog.client.blocking import Client, connect
    from lemmalog.client.common import Subscription
    from lemmalog.client.embedded import Memory, open
    from lemmalog.client.recall import Embedder, Extractor, near_rules
    from lemmalog.proofs import Absence, Attempt, Proof, Source
    from lemmalog.recall.embedding import OnnxEmbedder
    from lemmalog.recall.extraction import LineExtractor, LLMExtractor
    from lemmalog.recall.hits import Context, Recalled
    from lemmalog.reports import (
        Changes,
        Dropped,
        Ending,
        Entry,
        Erasure,
        Escalation,
        Extraction,
        Mention,
        Observed,
        Retraction,
        Suggestion,
        Supposition,
    )

_LAZY = {
    "Client": "client.blocking",
    "connect": "client.blocking",
    "Subscription": "client.common",
    "Memory": "client.embedded",
    "open": "client.embedded",
    **dict.fromkeys(("Embedder", "Extractor", "near_rules"), "client.recall"),
    **dict.fromkeys(("Context", "Recalled"), "recall.hits"),
    **dict.fromkeys(("LLMExtractor", "LineExtractor"), "recall.extraction"),
    "OnnxEmbedder": "recall.embedding",
    **dict.fromkeys(("Absence", "Attempt", "Proof", "Source"), "proofs"),
    **dict.fromkeys(("Changes", "Dropped", "Ending", "Entry", "Erasure", "Escalation", "Mention"), "reports"),
    **dict.fromkeys(("Extraction", "Observed", "Retraction", "Suggestion", "Supposition"), "reports"),
}

__all__ = [
    "Absence",
    "AccessError",
    "Added",
    "Answer",
    "Attempt",
    "Batch",
    "Changes",
    "Cleared",
    "Client",
    "Commit",
    "ConflictError",
    "Context",
    "DataError",
    "Dropped",
    "Embedder",
    "Ending",
    "Entry",
    "Erasure",
    "Error",
    "Escalation",
    "Explanation",
    "Extraction",
    "Extractor",
    "Fault",
    "LLMExtractor",
    "LimitError",
    "Limits",
    "LineExtractor",
    "Memory",
    "Mention",
    "ModelError",
    "Observed",
    "OnnxEmbedder",
    "Proof",
    "ProtocolError",
    "Recalled",
    "Retracted",
    "Retraction",
    "RuleError",
    "Source",
    "StorageError",
    "Subscription",
    "Suggestion",
    "Supposition",
    "UnavailableError",
    "Update",
    "UsageError",
    "aio",
    "connect",
    "near_rules",
    "open",
]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "aio":
            return import_module("lemmalog.aio")
        if name not in _LAZY:
            raise AttributeError(f"module 'lemmalog' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"lemmalog.{_LAZY[name]}"), name)
        return value
