"""What a space holds, and how it is doing."""

from typing import Any, NamedTuple

from lemmalog.client.blocking import Client
from lemmalog.desk.advice import has_prelude
from lemmalog.errors import brief
from lemmalog.names import BUILT_IN
from lemmalog.results import Fault

_MOST_RELATIONS, _MOST_NOTICES = 2000, 10
_COLUMNS = {
    "current": "S, R, O",
    "current_canon": "S, R, O",
    "escalation": "S, R, O",
    "edge": "S, R, O, From, To, Asserted",
    "believed": "S, R, O, T",
    "observation": "S, R, O, At, Ends, Order, Episode, Recorded, Withdrawn",
    "episode": "Id, At, Recorded, Agent, Speaker, Thread, Text",
    "alias": "Name, Canonical",
}


class Relation(NamedTuple):
    name: str
    arity: int
    rows: int | None
    """None if it is not stored, as a lazy one is not."""
    builtin: bool
    goal: str
    """The goal that lists it."""


def _variables(arity: int) -> list[str]:
    """For people, who read and edit the goal."""
    return list("XYZ"[:arity]) if arity <= 3 else [f"X{column + 1}" for column in range(arity)]


def relations(client: Client) -> list[Relation]:
    """Sizes are those of the arrangements: counting a lazy relation would derive it."""
    arities = client.relations()
    sizes = {stored.relation: stored.rows for stored in client.explain().arrangements}
    builtin = BUILT_IN if has_prelude(arities) else ()

    def relation(name: str, arity: int) -> Relation:
        columns = (name in builtin and _COLUMNS.get(name)) or ", ".join(_variables(arity))
        goal = "now(T), " * (name in builtin and name == "believed") + f"{name}({columns})"
        return Relation(name, arity, sizes.get(name), name in builtin, goal)

    return [relation(name, arity) for name, arity in arities.items()]


def overview(client: Client, epoch: str) -> dict[str, Any]:
    """The page asks often, and gets the relations only if the space has moved on from its `epoch`."""
    status = client.status()
    notices = [f"Batch {each['batch']} is suspended: {each['cause']}" for each in status["suspended"]]
    notices += [f"{each['rows']:,} rows break the integrity rule {each['rule']}" for each in status["violations"]]
    notices += [f"Fault: {Fault(each['rule'], each['cause'], each['sample'])}" for each in status["faults"]]
    reply = {name: status[name] for name in ("clock", "rows", "memory_bytes")}
    reply |= {"epoch": str(status["epoch"]), "notices": [brief(notice, 400) for notice in notices[:_MOST_NOTICES]]}
    if reply["epoch"] != epoch:
        found = relations(client)
        contested = any(each.builtin and each.name == "escalation" and each.rows for each in found)
        reply["memory"] = any(each.builtin for each in found)
        reply["escalations"] = client.count("escalation(S, R, _)") if contested else 0
        reply["relations"] = [each._asdict() for each in sorted(found, key=lambda r: not r.builtin)[:_MOST_RELATIONS]]
    return reply
