"""The operations of the memory and of recall, by the names that the interfaces and the wire give them.

Each takes a space and then its arguments by name. One that writes leaves a prepared transaction. A module is imported
when it is first needed, so that a process starts sooner.
"""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from lemmalog.space.space import Space

_MODULES = {
    "memory.observing": ("observe", "end", "retract", "set_clock"),
    "memory.remembering": ("remember", "pending", "episode", "extracted"),
    "memory.escalations": ("escalations", "resolve"),
    "memory.forgetting": ("forget", "preview_forget"),
    "memory.importing": ("import_parts",),
    "memory.history": ("history",),
    "memory.why": ("why", "evidence"),
    "memory.why_not": ("why_not",),
    "memory.supposing": ("what_if",),
    "recall.searching": ("search",),
    "recall.semantics": ("unembedded", "store_vectors", "similar", "mention", "suggest_aliases"),
}


def perform(space: Space, operation: str, arguments: Mapping[str, object]) -> Any:
    return _function(operation)(space, **arguments)


@cache
def _function(operation: str) -> Callable[..., Any]:
    [module] = (module for module, own in _MODULES.items() if operation in own)
    function: Callable[..., Any] = getattr(import_module(f"lemmalog.{module}"), operation)
    return function
