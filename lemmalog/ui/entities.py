"""What is known of one value: its neighbours, its timeline and the facts that name it. Also episodes and conflicts."""

from dataclasses import asdict
from typing import Any

from lemmalog.client.blocking import Client
from lemmalog.errors import UsageError
from lemmalog.names import whole
from lemmalog.reports import Entry
from lemmalog.ui.answers import MOST_ROWS, window
from lemmalog.ui.overview import Relation, relations
from lemmalog.ui.spelling import read_count, read_value, write_row, write_value
from lemmalog.values import Value

_MOST_LINKS, _MOST_FACTS, _MOST_COLUMNS, _MOST_ENTRIES = 12, 10, 100, 200
_LONGEST_HISTORY, _LONGEST_EPISODE = 5000, 20_000
_MOST_ESCALATIONS, _MOST_VALUES = 50, 20


def entity(client: Client, name: str, relation: str = "") -> dict[str, Any]:
    """`relation` narrows the timeline."""
    value, found = read_value(name), relations(client)
    memory = any(each.builtin for each in found)
    stored = [each for each in found if each.rows and not each.builtin]
    places = [(each, column) for each in stored for column in range(each.arity)]
    uses = [_use(client, each, column, value, _MOST_FACTS) for each, column in places[:_MOST_COLUMNS]]
    uses = [use for use in uses if use["total"]]
    reply = {"value": write_value(value), "uses": uses}
    if not memory:
        return reply | {"links": [use for use in uses if use["arity"] == 2]}
    [current] = (each for each in found if each.name == "current")
    links = [_use(client, current, column, value, _MOST_LINKS) for column in (0, 2)]
    return reply | {"links": links, "episode": _episode(client, value)} | _timeline(client, value, relation)


def episode(client: Client, name: str) -> dict[str, Any]:
    if (found := _episode(client, read_value(name))) is None:
        raise UsageError(f"there is no episode {name}", "it may have been forgotten: ask again")
    return found


def escalations(client: Client, offset: str = "0") -> dict[str, Any]:
    """Values are fetched for one page only: `Client.escalations` would do so for all, at each change of the space."""
    slots = client.query("escalation(S, R, _)")
    listed = [_conflict(client, *slots[at]) for at in window(slots, read_count(offset), _MOST_ESCALATIONS)]
    return {"escalations": listed, "total": len(slots)}


def _conflict(client: Client, subject: Value, relation: Value) -> dict[str, Any]:
    if relation == "alias_of":
        values = client.query("alias(S, O)", {"S": subject})
    else:
        values = client.query("current(S, R, O)", {"S": subject, "R": relation})
    shown = write_row(values[at][0] for at in window(values, 0, _MOST_VALUES))
    return {"subject": write_value(subject), "relation": write_value(relation), "values": shown, "total": len(values)}


def _use(client: Client, relation: Relation, column: int, value: Value, most: int) -> dict[str, Any]:
    """The first facts that have the value in this column."""
    goal, bind = whole(relation.name, relation.arity), {f"X{column}": value}
    facts = []
    if 0 < (total := client.count(goal, bind)) <= MOST_ROWS:
        answer = client.query(goal, bind)
        for at in window(answer, 0, most):
            row = write_row((*answer[at][:column], value, *answer[at][column:]))
            facts.append({"relation": relation.name, "row": row, "confidence": answer.confidences[at]})
    return {"relation": relation.name, "arity": relation.arity, "column": column, "total": total, "facts": facts}


def _timeline(client: Client, value: Value, relation: str) -> dict[str, Any]:
    goals = [f"observation({triple}, _, _, Order, _, _, _)" for triple in ("E, R, _", "_, R, E")]
    bind: dict[str, Value] = {"E": value, "R": relation} if relation else {"E": value}
    kinds = {str(row[0]) for goal in goals for row in client.query(goal.replace("Order", "_"), {"E": value})}
    total = sum(client.count(goal, bind) for goal in goals)
    history = client.history(value, relation or None) if 0 < total <= _LONGEST_HISTORY else []
    entries = [_entry(each) for each in history[-_MOST_ENTRIES:]]
    return {"timeline": entries, "observations": len(history) or total, "relations": sorted(kinds)[:_MOST_COLUMNS]}


def _entry(entry: Entry) -> dict[str, Any]:
    fields = asdict(entry)
    row = write_row(map(fields.pop, ("subject", "relation", "object")))
    return fields | {"row": row}


def _episode(client: Client, name: Value) -> dict[str, Any] | None:
    answer = client.query("episode(Id, At, Recorded, Agent, Speaker, Thread, Text)", {"Id": name})
    if not answer:
        return None
    found = dict(zip(map(str.lower, answer.columns), answer[0], strict=True))
    text = str(found["text"])
    return found | {"text": text[:_LONGEST_EPISODE] + "…" * (len(text) > _LONGEST_EPISODE)}
