"""Gathers the base facts of one transaction of the memory. prelude/timeline.dl says what they mean."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lemmalog.dataflow.kernels import inspection
from lemmalog.errors import UsageError
from lemmalog.limits import FOREVER
from lemmalog.memory.lines import Statement
from lemmalog.names import fold, spelling
from lemmalog.reports import Suggestion
from lemmalog.space.goals import Bind
from lemmalog.space.space import Edit, Space
from lemmalog.values import Row, Triple, Value, check_label

ALIAS_OF = "alias_of"


class Observation(NamedTuple):
    subject: Value
    relation: str
    object: Value
    at: int
    ends: int
    order: int
    episode: str
    recorded: int
    withdrawn: int

    @property
    def triple(self) -> Triple:
        return self[:3]


class Episode(NamedTuple):
    id: str
    at: int
    recorded: int
    agent: str
    speaker: str
    thread: str
    text: str


_OBSERVATIONS = f"observation({', '.join(Observation._fields).upper()}), AT >= Since"


def require_prelude(space: Space) -> None:
    if not space.catalog.prelude.source:
        raise UsageError("a bare space has no observations or episodes", "make a space without `bare=True`")


def rows(space: Space, goal: str, bind: Bind | None = None, most: int = 0) -> list[Any]:
    found = space.look_up(goal, bind, most)
    return found.rows(0, most or found.count)


def observations(space: Space, since: int = -FOREVER, **given: Value) -> dict[Observation, float]:
    """Those with these values, by the names of their fields, each with its confidence."""
    found = space.look_up(_OBSERVATIONS, {"Since": since} | {name.upper(): value for name, value in given.items()})
    free = [name for name in Observation._fields if name not in given]
    fields: Iterable[Any] = (given | dict(zip(free, row, strict=True)) for row in found.rows(0, found.count))
    return dict(zip((Observation(**each) for each in fields), found.confidences(0, found.count), strict=True))


class Draft:
    def __init__(self, space: Space, agent: str, suggesting: bool = True) -> None:
        """Without `suggesting`, new names are recorded but not looked up."""
        require_prelude(space)
        self._suggesting = suggesting
        self._spelt: set[Value] = set()
        self._space, self._agent = space, check_label(agent, "agent")
        self.now = space.clock.read()
        self._issued: list[Row] = rows(space, "_issued(Episodes, Observations)")
        self._episodes, self._order = map(int, self._issued[0]) if self._issued else (0, 0)
        self._edits: list[Edit] = []
        self._spellings: dict[Value, list[str]] = {}
        self.suggestions: list[Suggestion] = []

    def add_episode(self, text: str, at: int, speaker: str | None = None, thread: str | None = None) -> str:
        self._episodes += 1
        labels = (
            "" if label is None else check_label(label, role)
            for label, role in ((speaker, "speaker"), (thread, "thread"))
        )
        episode = f"ep{self._episodes}"
        self.change([("episode", (episode, at, self.now, self._agent, *labels, text), 1)], episode)
        return episode

    def state(self, statements: Sequence[Statement], at: int, episode: str, ends: bool = False) -> None:
        changes = [
            ("observation", (*said.triple, at, int(ends), order, episode, self.now, FOREVER), 1, said.confidence)
            for order, said in enumerate(statements, self._order + 1)
        ]
        self._order += len(statements)
        self.change(changes, episode)
        if not ends:
            self._reopen(statements)
            self._spell(dict.fromkeys(name for said in statements for name in (said.subject, said.object)))

    def withdraw(self, triple: Triple, at: int | None) -> bool:
        """Take back the spell of a triple that covers `at`, or else its latest. Returns whether there is one."""
        subject, relation, object_ = triple
        spells = rows(self._space, "edge(S, R, O, From, To, _)", {"S": subject, "R": relation, "O": object_})
        if at is None:
            over = [-FOREVER, *sorted(stop for _, stop in spells if stop <= self.now)]
            start, stop = over[-2:][0], FOREVER
        else:
            start, stop = next((spell for spell in spells if spell[0] <= at < spell[1]), (at, at))
        said = observations(self._space, start, subject=subject, relation=relation, object=object_)
        if at is None:  # all that is not over yet or else the last spell, unless a later one was taken back already
            taken = any(each.at >= over[-1] and not each.ends and each.withdrawn != FOREVER for each in said)
            start = over[-1] if taken or len(over) <= len(spells) else start
        if written := relation == ALIAS_OF and self._is_written("alias", (subject, object_)):
            self.change([("alias", (subject, object_), -1)])
        wrong = [
            each
            for each in said
            if each.withdrawn == FOREVER and (start < each.at <= stop if each.ends else start <= each.at < stop)
        ]
        if all(each.ends for each in wrong):
            return written
        for each in wrong:
            kept = each._replace(withdrawn=self.now)
            self.change([("observation", each, -1), ("observation", kept, 1, said[each])], each.episode)
        return True

    def change(self, changes: Sequence[Any], source: str = "") -> None:
        if changes:
            self._edits.append(Edit(changes, source))

    def edits(self) -> list[Edit]:
        counts = [*(("_issued", row, -1) for row in self._issued), ("_issued", (self._episodes, self._order), 1)]
        spellings = [("_spelling", row, 1) for row in map(spelling, self._spelt) if row]
        return [*self._edits, Edit([*spellings, *counts], "")]

    def _is_written(self, relation: str, row: Row) -> bool:
        table = self._space.catalog.written.get(relation)
        return bool(table and inspection.claims(table, self._space.graph.symbols, row))

    def _reopen(self, statements: Iterable[Statement]) -> None:
        """A value that was accepted in a conflict, and has stopped since, is accepted no longer."""
        if "_accepted" in self._space.catalog.written:
            goal = "_accepted(S, R, O), !current(S, R, O)"
            stale = (
                said.triple for said in statements if rows(self._space, goal, dict(zip("SRO", said, strict=False)))
            )
            self.change([("_accepted", triple, -1) for triple in stale])

    def _spell(self, names: Iterable[Value]) -> None:
        if not self._suggesting:
            self._spelt.update(names)
            return
        new = []
        for row in filter(None, map(spelling, names)):
            key, name = row[0], str(row[1])
            if key not in self._spellings:
                self._spellings[key] = sorted(other for (other,) in rows(self._space, "_spelling(K, Name)", {"K": key}))
            if name not in (known := self._spellings[key]):
                self.suggestions += [Suggestion(name, other) for other in known[:3] if fold(other) == fold(name)]
                known.append(name)
                new.append(("_spelling", row, 1))
        self.change(new)
