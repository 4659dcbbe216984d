"""Saying that something holds, that it no longer does, and that it never did."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from lemmalog.errors import UsageError
from lemmalog.memory import lines
from lemmalog.memory.drafts import Draft, rows
from lemmalog.memory.effects import Effects
from lemmalog.memory.escalations import raised
from lemmalog.memory.lines import Statement
from lemmalog.reports import Ending, Observed, Retraction
from lemmalog.results import Commit
from lemmalog.space.space import Space
from lemmalog.times import check_time
from lemmalog.values import Triple, Value


def observe(
    space: Space, agent: str, facts: object, ts: object, speaker: str | None = None, thread: str | None = None
) -> Observed:
    draft, said = Draft(space, agent), lines.read(facts)
    at = time_of(ts, draft)
    return record(space, draft, said, at, draft.add_episode(said.text, at, speaker, thread))


def record(space: Space, draft: Draft, said: lines.Lines, at: int, episode: str) -> Observed:
    """Commit a draft with what an episode says."""
    effects = Effects(space, ("edge", "escalation"))
    draft.state(said.statements, at, episode)
    commit = space.edit(draft.edits(), effects)
    counts, superseded = _classify(space, said.statements, at, effects)
    return Observed(
        commit.epoch,
        episode,
        counts["added"],
        counts["updated"],
        counts["noop"],
        superseded,
        raised(space, said.statements, effects, episode),
        said.dropped,
        draft.suggestions,
        commit.faults,
    )


def end(space: Space, agent: str, facts: object, ts: object) -> Ending:
    draft, said, effects = Draft(space, agent), lines.read(facts), Effects(space, ("edge",), listing=True)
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
    draft, said, effects = Draft(space, agent), lines.read(facts), Effects(space, ("current",), listing=True)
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


def _covering(edges: Iterable[Any], at: int) -> set[Triple]:
    return {edge[:3] for edge in edges if edge[3] <= at < edge[4]}


def _classify(
    space: Space, statements: Sequence[Statement], at: int, effects: Effects
) -> tuple[Counter[str], list[Triple]]:
    """What each statement did at its time, in turn. What held there before is read off the edges that changed."""
    before, after = _covering(effects.lost["edge"], at), _covering(effects.gained["edge"], at)
    exclusive = {name for name in {said.relation for said in statements} if rows(space, "exclusive(R)", {"R": name})}

    def slot(triple: Triple) -> tuple[Value, ...]:
        return triple[:2] if triple[1] in exclusive else triple

    holders: dict[tuple[Value, ...], Triple | None] = {slot(said.triple): said.triple for said in statements}
    holders |= dict.fromkeys(map(slot, after)) | {slot(triple): triple for triple in before}
    counts, superseded = Counter[str](), []
    for triple in (said.triple for said in statements):
        holder, holders[slot(triple)] = holders[slot(triple)], triple
        counts["added" if holder is None else "noop" if holder == triple else "updated"] += 1
        if holder and holder != triple:
            superseded.append(holder)
    return counts, superseded
