"""Saying that something holds, that it no longer does, and that it never did."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from lemmalog.errors import UsageError
from lemmalog.memory import lines
from lemmalog.memory.drafts import Draft
from lemmalog.memory.effects import Effects
from lemmalog.memory.escalations import raised
from lemmalog.memory.lines import Statement
from lemmalog.reports import Ending, Observed, Retraction
from lemmalog.results import Commit
from lemmalog.space.space import Space
from lemmalog.times import check_time
from lemmalog.values import Row, Triple, Value

_RELATION, _OBJECT = itemgetter(1), itemgetter(2)


def observe(
    space: Space, agent: str, facts: object, ts: object, speaker: str | None = None, thread: str | None = None
) -> Observed:
    draft, said = Draft(space, agent), _read(facts)
    at = time_of(ts, draft)
    return record(space, draft, said, at, draft.add_episode(said.text, at, speaker, thread))


def record(space: Space, draft: Draft, said: lines.Lines, at: int, episode: str) -> Observed:
    """Commit a draft with what an episode says."""
    effects = Effects(space, ("edge", "escalation"))
    draft.state(said.statements, at, episode)
    commit = space.edit(draft.edits(), effects)
    added, superseded = _classify(space, said.statements, at, effects)
    return Observed(
        commit.epoch,
        episode,
        added,
        len(superseded),
        len(said.statements) - added - len(superseded),
        superseded,
        raised(space, said.statements, effects, episode),
        said.dropped,
        draft.suggestions,
        commit.faults,
        said.warnings,
    )


def end(space: Space, agent: str, facts: object, ts: object) -> Ending:
    draft, said, effects = Draft(space, agent), _read(facts), Effects(space, ("edge",), listing=True)
    at = time_of(ts, draft)
    episode = draft.add_episode(said.text, at)
    draft.state(said.statements, at, episode, ends=True)
    commit = space.edit(draft.edits(), effects)
    triples, held = triples_of(said.statements), _covering(effects.lost["edge"], at)
    missing = [triple for triple in triples if triple not in held]
    return Ending(
        commit.epoch, episode, len(triples) - len(missing), missing, said.dropped, effects.changes, commit.faults
    )


def retract(space: Space, agent: str, facts: object, ts: object) -> Retraction:
    draft, said, effects = Draft(space, agent), _read(facts), Effects(space, ("current",), listing=True)
    at = check_time(ts, "ts")
    found = {triple: draft.withdraw(triple, at) for triple in triples_of(said.statements)}
    commit = space.edit(draft.edits(), effects)
    returned = effects.new("current")
    missing = [triple for triple, withdrawn in found.items() if not withdrawn]
    count = len(found) - len(missing)
    return Retraction(commit.epoch, count, returned, missing, said.dropped, effects.changes, commit.faults)


def set_clock(space: Space, time: object) -> Commit:
    if (second := check_time(time, "time")) is None:
        raise UsageError("`time` is None", "pass the time to move the clock to")
    return space.clock.set(second)


def time_of(ts: object, draft: Draft) -> int:
    return draft.now if (at := check_time(ts, "ts")) is None else at


def triples_of(statements: Iterable[Statement]) -> list[Triple]:
    return list(dict.fromkeys(said.triple for said in statements))


def _read(facts: object) -> lines.Lines:
    said = lines.read(facts)
    if not (said.statements or said.dropped):
        raise UsageError("there are no statements", "pass lines such as `Ann --works_at--> Acme`, or skip the call")
    return said


def _covering(edges: Iterable[Any], at: int) -> set[Triple]:
    return {edge[:3] for edge in edges if edge[3] <= at < edge[4]}


def _classify(space: Space, statements: Sequence[Statement], at: int, effects: Effects) -> tuple[int, list[Triple]]:
    """How many statements started a value at their time, and the triples that others replaced, in turn.

    What held there before is read off the edges that changed.
    """
    # A slot holds one value at a time. It is the first fields of a triple: all three, unless the relation is exclusive.
    widths = dict.fromkeys(map(_RELATION, statements), 3)
    for name in widths:
        widths[name] -= space.look_up("exclusive(R)", {"R": name}).count
    holders: dict[Row, Value | None] = {}
    for edges, held in ((effects.gained["edge"], False), (effects.lost["edge"], True)):
        for edge in edges:
            if edge[3] <= at < edge[4]:
                holders[edge[: widths.get(edge[1], 3)]] = edge[2] if held else None
    slots = [said[: widths[said[1]]] for said in statements]
    added, superseded = 0, []
    # A slot whose edge has not changed held what its last statement says.
    holders = dict(zip(slots, map(_OBJECT, statements), strict=True)) | holders
    for slot, (subject, relation, value, _) in zip(slots, statements, strict=True):
        holder, holders[slot] = holders[slot], value
        if holder is None:
            added += 1
        elif holder != value:
            superseded.append((subject, relation, holder))
    return added, superseded
