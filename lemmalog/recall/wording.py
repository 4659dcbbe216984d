"""How a context words a fact, and that it does not hold."""

from lemmalog import texts
from lemmalog.memory import lines
from lemmalog.memory.drafts import rows
from lemmalog.recall.facts import TRIPLE, Spell
from lemmalog.space.space import Space
from lemmalog.times import show_date
from lemmalog.values import Row, show_value


def fact_line(space: Space, relation: str, row: Row, confidence: float) -> str:
    if relation == TRIPLE and space.catalog.prelude.source:
        line = lines.show(row[0], show_value(row[1]), row[2], float(f"{confidence:.3g}"))
        return line if line[0].isalnum() or line[0] == '"' else f"- {line}"
    return texts.fact(relation, row, confidence)


def standing(space: Space, triple: Row, spell: Spell, at: int) -> str:
    """Why a spell does not cover that time. It is empty if it does."""
    start, stop, _ = spell
    if at < start:
        return f"not yet: from {show_date(start)}"
    if at < stop:
        return ""
    successors = rows(
        space, "edge(S, R, O, From, _, _), exclusive(R)", {"S": triple[0], "R": triple[1], "From": stop}, 1
    )
    return f"{f'superseded by {lines.show_name(successors[0][0])}' if successors else 'ended'} on {show_date(stop)}"
