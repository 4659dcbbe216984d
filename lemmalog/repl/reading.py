"""The commands that only ask."""

from collections.abc import Iterator, Sequence
from typing import Any

from lemmalog import texts
from lemmalog.errors import Error, RuleError, UsageError, brief
from lemmalog.names import whole
from lemmalog.repl import commands, layout, syntax
from lemmalog.repl.commands import Call
from lemmalog.repl.state import Reply, State, Table
from lemmalog.results import Answer
from lemmalog.values import show_value


def query(state: State, call: Call) -> Reply:
    return _answers(state, state.memory.query(call.text, **_times(state, call)))


def why(state: State, call: Call) -> Reply:
    fact = syntax.fact(call.text)
    if (proof := state.memory.why(fact, **_times(state, call))) is None:
        return [f"{texts.fact(*fact)} does not hold; `why not` tells what is missing"]
    for source in (source for step in proof.steps() for source in step.sources):
        source.name = state.shown(source.name)
    lines = str(proof).split("\n")
    return state.bounded(layout.tree(lines) if state.terminal else lines)


def why_not(state: State, call: Call) -> Reply:
    return state.bounded(str(state.memory.why_not(syntax.fact(call.text), **_times(state, call))).split("\n"))


def what_if(state: State, call: Call) -> Reply:
    if len(parts := syntax.split(call.text, r"\?[?-]?")) != 2 or not all(parts):
        raise UsageError("`what if` needs changes, one `?` and a goal", "write `what if + arc(1, 2) ? path(1, Y)`")
    if (state.valid_at, state.known_at, state.rewound) != (None, None, None):
        raise UsageError("`what if` asks only about the present", "return to it with `valid-at`, `known-at` or `now`")
    given: dict[str, list[Any]] = {"observe": [], "retract": [], "end": [], "rule": []}
    try:
        for change in filter(None, syntax.split(parts[0], ";")):
            kind, item = _supposed(commands.parse(change))
            given[kind].append(item)
        facts, retract, end, rules = given.values()
        result = state.memory.what_if(
            facts, parts[1], retract=retract, end=end, rules="\n".join(rules) or None, ts=call.time()
        )
    except Error as error:  # whose place is in some part, not in the command
        raise type(error)(error.cause, error.fix) from None
    return [*_answers(state, result), *texts.supposition(result)]


def dump(state: State, call: Call) -> Reply:
    arities, times, total = state.memory.relations(), _times(state, call), 0
    if call.text and call.text not in arities:
        yield f"warning: `{brief(call.text)}` has no rules or facts"
    for name in sorted(name for name in arities if call.text in ("", name)):
        try:
            answer = state.memory.query(whole(name, arities[name]), **times)
        except RuleError:  # such as `believed`, whose time something else must bind
            if call.text:
                raise UsageError(f"`{name}` cannot be listed whole", "ask with `?`, and give it values") from None
            continue
        for row, confidence in texts.in_order(answer)[: max(state.limit - total, 0) if state.limit else None]:
            sources = sorted(show_value(state.shown(each)) for each in state.memory.evidence((name, row), **times))
            yield texts.fact(name, row, confidence) + f"  from {', '.join(sources)}" * bool(sources)
        total += len(answer)
    yield from state.omitted(total) if total else ["(empty)"]


def relations(state: State, call: Call) -> Reply:
    """Counting a lazy relation would derive it, so these are the sizes of what is stored."""
    stored = {each.relation: f"{each.rows:,}" for each in state.memory.explain().arrangements}
    rows = [(name, str(arity), stored.get(name, "-")) for name, arity in sorted(state.memory.relations().items())]
    if rows and state.terminal:
        return [Table(("relation", "arity", "stored"), rows[: state.limit or None]), *state.omitted(len(rows))]
    return _listed(state, [f"{name}/{arity} stored={size}" for name, arity, size in rows], "relations")


def batches(state: State, call: Call) -> Reply:
    listed = (f"{state.shown(each.id)}{' (lazy)' * each.lazy}: {each.text}" for each in state.memory.batches())
    return _listed(state, [line for text in listed for line in "\n    ".join(text.splitlines()).split("\n")], "batches")


def explain(state: State, call: Call) -> Reply:
    lines = [line for line in str(state.memory.explain()).split("\n") if line]
    return _listed(state, layout.tree(lines) if state.terminal else lines, "operators")


def context(state: State, call: Call) -> Reply:
    if not (budget := call.options.get("budget", "1000")).isdecimal() or len(budget) > 18:
        raise UsageError(f"`budget` is `{brief(budget)}`", "write a number of tokens, such as budget=500")
    found = state.memory.context(call.text, int(budget), valid_at=_times(state, call)["valid_at"])
    return [*(found.text.splitlines() or ["(nothing recalled)"]), *texts.remarks(found)]


def history(state: State, call: Call) -> Reply:
    entries = state.memory.history(syntax.value(call.text), call.label("relation"))
    return _listed(state, [*map(texts.entry, entries)], "observations")


def escalations(state: State, call: Call) -> Reply:
    try:
        return _listed(state, [*map(str, state.memory.escalations())], "escalations")
    except UsageError:
        return ["(no escalations: this space is bare)"]


def run(state: State, call: Call) -> Reply:
    return [f"up to date (epoch {state.memory.status()['epoch']})"]


def _times(state: State, call: Call) -> dict[str, Any]:
    """The command's own options come before the session's."""
    valid = (call.time("valid-at"), state.valid_at, state.rewound)
    known = (call.time("known-at"), state.known_at)
    return {
        name: next((time for time in times if time is not None), None)
        for name, times in (("valid_at", valid), ("known_at", known))
    }


def _listed(state: State, lines: Sequence[str], what: str) -> list[str]:
    return state.bounded(lines) or [f"(no {what})"]


def _answers(state: State, answer: Answer) -> Iterator[str | Table]:
    rows = texts.in_order(answer)[: state.limit or None]
    if not rows:
        yield "(no answers)"
    elif state.terminal and answer.columns:
        weighed = any(confidence < 1 for _, confidence in rows)
        cells = [[*map(show_value, row), *[f"{confidence:.3g}"] * weighed] for row, confidence in rows]
        yield Table([*answer.columns, *["confidence"] * weighed], cells)
        yield from state.omitted(len(answer)) or [f"({len(rows):,} row{'s' * (len(rows) > 1)})"]
    else:
        yield from (texts.binding(answer.columns, *each) for each in rows)
        yield from state.omitted(len(answer))
    yield from texts.remarks(answer)


def _supposed(change: Call) -> tuple[str, object]:
    name = change.command.name
    if name not in ("+", "-", "rule", "observe", "retract", "end") or change.options:
        fix = "use `+`, `-`, `rule`, `observe`, `retract` or `end`, and put `at=` directly after `what if`"
        raise UsageError(f"`{' '.join([name, *change.options])}` cannot be supposed", fix)
    if name in ("+", "-"):
        fact, confidence, sources = syntax.claim(change.text)
        if sources:
            raise UsageError("a supposed fact has no source", "leave it out")
        return "observe", (*fact, +1, confidence or 1.0) if name == "+" else (*fact, -1)
    if name == "rule":
        return name, syntax.with_stop(change.text)
    syntax.statement(change.text)
    return name, change.text
