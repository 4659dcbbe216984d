"""All that was ever said of an entity, and what became of it."""

from bisect import bisect_right
from functools import cache
from typing import Any

from lemmalog.limits import FOREVER
from lemmalog.memory import lines
from lemmalog.memory.drafts import Observation, observations, require_prelude, rows
from lemmalog.reports import Entry
from lemmalog.space.space import Space
from lemmalog.values import Triple, Value, canonical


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

    return [entry(each) for each in sorted(said, key=lambda each: (each.at, each.order))]
