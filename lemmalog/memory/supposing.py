"""What would follow from a change that is not made."""

from collections.abc import Mapping, Sequence
from typing import Any

from lemmalog.errors import DataError
from lemmalog.memory import lines
from lemmalog.memory.drafts import Draft
from lemmalog.memory.effects import Effects
from lemmalog.memory.observing import time_of, triples_of
from lemmalog.reports import Dropped, Supposition
from lemmalog.space.goals import Bind
from lemmalog.space.space import Edit, Space
from lemmalog.values import check_label


def what_if(
    space: Space,
    agent: str,
    facts: Any,
    goal: str,
    bind: Bind | None,
    retract: Any,
    end: Any,
    rules: str | None,
    ts: object,
) -> Supposition:
    """As one transaction: the rules, the retractions, the ends, the observations, and last the plain changes."""
    agent, dropped = check_label(agent, "agent"), list[Dropped]()
    statements, changes = _split(facts)

    def read(given: Any) -> lines.Lines:
        said = lines.read(given or "")
        dropped.extend(said.dropped)
        return said

    def edits() -> list[Edit]:
        plain = Edit(changes, agent, trusted=False)
        if not (statements or retract or end):
            return [plain]
        draft = Draft(space, agent)
        for triple in triples_of(read(retract).statements):
            draft.withdraw(triple, None)
        for given, ends in ((end, True), (statements, False)):
            if given:
                said, at = read(given), time_of(ts, draft)
                draft.state(said.statements, at, draft.add_episode(said.text, at), ends)
        return [*draft.edits(), plain]

    space.clock.read()
    effects, before = Effects(space, listing=True), space.query(goal, bind).rows
    were = before.rows(0, before.count)
    reading, faults = space.suppose(rules, edits, effects, lambda: space.query(goal, bind))
    result = Supposition(reading.rows.rows(0, reading.rows.count))
    result.confidences = reading.rows.confidences(0, reading.rows.count)
    result.columns, result.epoch, result.warnings = reading.columns, reading.epoch, reading.warnings
    result.faults, result.changes, result.dropped = [*faults, *reading.faults], effects.changes, dropped
    old, new = set(were), set(result)
    result.gained, result.lost = [row for row in result if row not in old], [row for row in were if row not in new]
    return result


def _split(facts: Any) -> tuple[Any, list[Any]]:
    """What is for `observe`, and what is for `apply`."""
    if facts is None or isinstance(facts, str):
        return facts, []
    if not isinstance(facts, Sequence) or isinstance(facts, bytes | Mapping):
        raise DataError(f"{type(facts).__name__} is not a list of facts", "pass lines of text, statements or changes")

    def is_change(item: object) -> bool:
        return isinstance(item, tuple | list) and len(item) > 1 and not isinstance(item[1], str)

    return [item for item in facts if not is_change(item)], [item for item in facts if is_change(item)]
