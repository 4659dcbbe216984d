"""`forget`: asks first on a terminal, and afterwards takes what was erased out of the history of commands."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from lemmalog import Client, Memory, texts
from lemmalog.errors import Error
from lemmalog.memory import lines
from lemmalog.memory.redaction import Name
from lemmalog.repl import syntax
from lemmalog.repl.commands import Call
from lemmalog.repl.state import Reply, State
from lemmalog.values import Value

_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


def forget(state: State, call: Call) -> Reply:
    target: dict[str, Any]
    if call.command.name == "forget fact":
        target = {"fact": syntax.fact(call.text)}
    elif call.command.name == "forget episode":
        target = {"episode": str(syntax.value(call.text))}
    else:
        target = {"entity": syntax.value(call.text)}
    erase, is_tainted = partial(state.memory.forget, **target), traces(state.memory, **target)
    if call.flag("preview") or state.confirm:
        yield from texts.erasure(erase(preview=True))
        if call.flag("preview"):
            return
        if state.confirm and not state.confirm("Erase this for good?"):
            yield "nothing was erased"
            return
    try:
        result = erase()
    except KeyboardInterrupt:  # the daemon may go through with it
        state.history.erase(is_tainted)
        raise
    state.history.erase(is_tainted)
    for mention in result.rules:
        mention.batch = state.shown(mention.batch)
    yield from texts.erasure(result)


def traces(
    mem: Memory | Client, entity: Value | None = None, fact: syntax.Fact | None = None, episode: str | None = None
) -> Callable[[str], bool]:
    """A test for the entries of the history that name what is about to be erased, however they spell it."""
    values = [] if entity is None else [entity]
    if fact:
        values += [*(fact.row[2:3] if fact.relation in ("current", "edge", "observation") else ()), *fact.row[-1:]]
    if episode:
        values += _said_in(mem, episode)
    names = [Name(value) for value in values if str(value).strip()]

    def is_tainted(entry: str) -> bool:
        unescaped = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), entry)
        return any(name.is_in(form) for name in names for form in {entry, unescaped})

    return is_tainted


def _said_in(mem: Memory | Client, episode: str) -> Iterator[Value]:
    """Its lines, and the objects of those that are statements."""
    with suppress(Error):  # in a bare space, `episode` is any relation
        for (text,) in mem.query("episode(Id, _, _, _, _, _, Text)", {"Id": episode}):
            yield from str(text).splitlines()
            yield from (each.object for each in lines.read(str(text)).statements)
