"""All that was ever said of an entity, and what became of it."""

from bisect import bisect_right
from functools import cache
from typing import Any

from lemmalog.limits import FOREVER
from lemmalog.memory import lines
from lemmalog.memory.drafts import Observation, observations, require_prelude, rows
from lemmalog.reports import Entry
from lemmalog.space.readers import Viewpoint
from lemmalog.space.space import Space
from lemmalog.times import show_time
from lemmalog.values import Row, Triple, Value, canonical, show_value


def history(space: Space, entity: Value, relation: str | None) -> list[Entry]:
    require_prelude(space)
    now, entity = space.clock.read(), canonical(entity)
    only: dict[str, Any] = {} if relation is None else {"relation": lines.check_relation(relation)}
    said = observations(space, subject=entity, **only) | observations(space, object=entity, **only)

    @cache
    def spells(triple: Triple) -> list[tuple[int, int]]:
        return sorted(rows(space, "edge(S, R, O, From, To, _)", dict(zip("SRO", triple, strict=True))))

    @cache
    def agent(episode: str) -> str:
        return str(rows(space, "episode(Id, _, _, Agent, _, _, _)", {"Id": episode})[0][0])

    def entry(each: Observation) -> Entry:
        own = spells(each.triple)
        position = bisect_right(own, (each.at, FOREVER))
        stop = max(own[position - 1][1], each.at) if position else each.at
        status = "past" if stop <= now or stop == each.at else "future" if each.at > now else "current"
        if each.ends or each.withdrawn != FOREVER:
            status, stop = "end" if each.withdrawn == FOREVER else "withdrawn", FOREVER
        until, withdrawn = (None if time == FOREVER else time for time in (stop, each.withdrawn))
        source = each.episode, agent(each.episode), each.recorded
        return Entry(*each.triple, status, bool(each.ends), each.at, until, said[each], *source, withdrawn)

    return [entry(each) for each in sorted(said, key=_in_time)]


def fate(space: Space, triple: Row, seen: Viewpoint) -> str:
    """Why a triple is not in `current`: what became of it last, and when it next starts."""
    subject, relation, object_ = triple
    now = space.clock.read() if seen.valid_at is None else seen.valid_at
    exclusive = bool(rows(space, "exclusive(R)", {"R": relation}))
    slot: dict[str, Any] = {"subject": subject, "relation": relation} | ({} if exclusive else {"object": object_})
    said = sorted(observations(space, seen=seen, **slot), key=_in_time)
    own = [each for each in said if each.object == object_ and not each.ends]
    edges = space.query("edge(S, R, O, From, _, _)", dict(zip("SRO", triple, strict=True)), seen).rows
    starts = [start for (start,) in edges.rows(0, edges.count) if type(start) is int and start > now]
    reasons = [f"starts at {show_time(min(starts))}"] if starts else []
    past = [each for each in own if each.at <= now] or ([] if starts else own)
    if past and past[-1].withdrawn != FOREVER:
        reasons.insert(0, f"retracted at {show_time(past[-1].withdrawn)}")
    elif past:
        for later in said[said.index(past[-1]) + 1 :]:
            # It is stopped by an end of its own value, or by the start of another.
            if later.withdrawn == FOREVER and bool(later.ends) == (later.object == object_):
                cause = "ended" if later.ends else f"superseded by {show_value(later.object)}"
                reasons.insert(0, f"{cause} at {show_time(later.at)}")
                break
    return ", and ".join(reasons) or "never observed"


def _in_time(observation: Observation) -> tuple[int, int]:
    return observation.at, observation.order
