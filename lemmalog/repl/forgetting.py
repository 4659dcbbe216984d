"""`forget`: asks first on a terminal, and afterwards takes what was erased out of the history of commands."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from lemmalog import texts
from lemmalog.errors import Error
from lemmalog.memory import lines
from lemmalog.memory.redaction import Name
from lemmalog.repl import syntax
from lemmalog.repl.commands import Call
from lemmalog.repl.state import Reply, State
from lemmalog.values import Value

_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


def forget(state: State, call: Call) -> Reply:
    names: list[Value]
    if call.command.name == "forget fact":
        fact = syntax.fact(call.text)
        erase = partial(state.memory.forget, fact=fact)
        names = [*(fact.row[2:3] if fact.relation in ("current", "edge", "observation") else ()), *fact.row[-1:]]
    elif call.command.name == "forget episode":
        episode = str(syntax.value(call.text))
        erase, names = partial(state.memory.forget, episode=episode), list(_said_in(state, episode))
    else:
        names = [syntax.value(call.text)]
        erase = partial(state.memory.forget, names[0])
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
        state.history.erase(naming(names))
        raise
    state.history.erase(naming(names))
    for mention in result.rules:
        mention.batch = state.shown(mention.batch)
    yield from texts.erasure(result)


def naming(values: list[Value]) -> Callable[[str], bool]:
    """A test for entries that have one of these values, however it is spelt."""
    names = [Name(value) for value in values if str(value).strip()]

    def is_tainted(entry: str) -> bool:
        unescaped = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), entry)
        return any(name.is_in(form) for name in names for form in {entry, unescaped})

    return is_tainted


def _said_in(state: State, episode: str) -> Iterator[Value]:
    """Its lines, and the objects of those that are statements."""
    with suppress(Error):  # in a bare space, `episode` is any relation
        for (text,) in state.memory.query("episode(Id, _, _, _, _, _, Text)", {"Id": episode}):
            yield from str(text).splitlines()
            yield from (each.object for each in lines.read(str(text)).statements)
