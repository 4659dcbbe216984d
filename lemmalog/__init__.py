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

_LAZY = {
    "Client": "client.blocking",
    "connect": "client.blocking",
    "Subscription": "client.common",
    "Memory": "client.embedded",
    "open": "client.embedded",
}

__all__ = [
    "AccessError",
    "Added",
    "Answer",
    "Batch",
    "Cleared",
    "Client",
    "Commit",
    "ConflictError",
    "DataError",
    "Error",
    "Explanation",
    "Fault",
    "LimitError",
    "Limits",
    "Memory",
    "ProtocolError",
    "Retracted",
    "RuleError",
    "StorageError",
    "Subscription",
    "UnavailableError",
    "Update",
    "UsageError",
    "aio",
    "connect",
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
