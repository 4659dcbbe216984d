"""The operations of the memory, by the names that the interfaces and the wire give them.

Each takes a space and then its arguments by name. One that writes leaves a prepared transaction. A module is imported
when it is first needed, so that a process starts sooner.
"""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from lemmalog.space.space import Space

_MODULES = {
    "observe": "observing",
    "end": "observing",
    "retract": "observing",
    "set_clock": "observing",
    "escalations": "escalations",
    "resolve": "escalations",
    "forget": "forgetting",
    "preview_forget": "forgetting",
    "history": "history",
    "why": "why",
    "evidence": "why",
    "why_not": "why_not",
    "what_if": "supposing",
}


def perform(space: Space, operation: str, arguments: Mapping[str, object]) -> Any:
    return _function(operation)(space, **arguments)


@cache
def _function(operation: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(import_module(f"lemmalog.memory.{_MODULES[operation]}"), operation)
    return function
