"""The commands that change a space."""

from lemmalog import texts
from lemmalog.errors import UsageError, brief
from lemmalog.proofs import show_fact
from lemmalog.repl import syntax
from lemmalog.repl.commands import Call
from lemmalog.repl.state import Reply, State
from lemmalog.times import show_time


def install(state: State, call: Call) -> Reply:
    batch = state.memory.install(syntax.with_stop(call.text), lazy=call.command.name == "lazy")
    if state.scratch:
        state.batch_names[batch.id] = f"b{len(state.batch_names)}"
    batch.id = state.shown(batch.id)
    return [texts.installed(batch), *texts.remarks(batch)]


def uninstall(state: State, call: Call) -> Reply:
    ids = {state.shown(batch.id): batch.id for batch in state.memory.batches()}
    if call.text not in ids:
        raise UsageError(f"there is no batch `{brief(call.text)}`", "take an id from `batches`")
    return [f"uninstalled {call.text}", *texts.remarks(state.memory.uninstall(ids[call.text]))]


def add(state: State, call: Call) -> Reply:
    fact, confidence, sources = syntax.claim(call.text)
    commits = [state.memory.apply([(*fact, +1, confidence or 1.0)], source) for source in _each(sources)]
    return [f"+ {texts.fact(*fact, confidence or 1.0)}", *texts.remarks(commits[0])]


def remove(state: State, call: Call) -> Reply:
    fact, confidence, sources = syntax.claim(call.text)
    if confidence is not None:
        raise UsageError("`-` takes no confidence", "leave it out, or set a new one with `+`")
    if not _holds(state, fact):
        return [f"not found: {texts.fact(*fact)}"]
    commits = [state.memory.apply([(*fact, -1)], source) for source in _each(sources)]
    said = "still holds, by a rule or another source:" if _holds(state, fact) else "-"
    return [f"{said} {texts.fact(*fact)}", *texts.remarks(commits[-1])]


def observe(state: State, call: Call) -> Reply:
    syntax.statement(call.text)
    result = state.memory.observe(call.text, call.time(), speaker=call.label("speaker"), thread=call.label("thread"))
    return [*texts.observed(result), *texts.remarks(result)]


def end(state: State, call: Call) -> Reply:
    syntax.statement(call.text)
    result = state.memory.end(call.text, call.time())
    return [*texts.ending(result), *texts.remarks(result)]


def retract(state: State, call: Call) -> Reply:
    if not syntax.has_arrow(call.text) and call.text.rstrip(".").endswith(")"):
        raise UsageError("`retract` takes a line with an arrow", "use `-` for an atom")
    syntax.statement(call.text)
    result = state.memory.retract(call.text, call.time())
    return [*texts.retraction(result), *texts.remarks(result)]


def remember(state: State, call: Call) -> Reply:
    episode = state.memory.remember(call.text, call.time(), call.label("speaker"), call.label("thread"))
    return [f"remembered as {episode}"]


def resolve(state: State, call: Call) -> Reply:
    if len(given := [syntax.value(word) for word in syntax.words(call.text)]) < 2:
        raise UsageError("`resolve` needs a subject and a relation", f"write `{call.command.usage}`")
    subject, relation, *keep = given
    commit = state.memory.resolve((subject, str(relation)), keep or None, wrong=call.flag("wrong"), ts=call.time())
    return [f"resolved epoch={commit.epoch}", *texts.remarks(commit)]


def now(state: State, call: Call) -> Reply:
    second = state.memory.status()["clock"]
    if call.text:
        wanted = syntax.time(call.text)
        if state.scratch and wanted < second:
            state.rewound = wanted
        else:
            yield from texts.remarks(state.memory.set_clock(wanted))
            second, state.rewound = wanted, None
    second = second if state.rewound is None else state.rewound
    yield f"now = {second}" + f" ({show_time(second)})" * (not state.scratch)


def _each(sources: list[str]) -> list[str | None]:
    return [*sources] or [None]


def _holds(state: State, fact: syntax.Fact) -> bool:
    return state.memory.count(show_fact(*fact)) > 0
