"""Gathers the base facts of one transaction of the memory. prelude/timeline.dl says what they mean."""

from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from lemmalog.dataflow.kernels import inspection
from lemmalog.errors import UsageError
from lemmalog.limits import FOREVER
from lemmalog.memory.lines import Statement
from lemmalog.names import fold, spelling
from lemmalog.reports import Suggestion
from lemmalog.space.goals import Bind
from lemmalog.space.readers import PRESENT, Viewpoint
from lemmalog.space.space import Edit, Space
from lemmalog.values import Row, Triple, Value, check_label

ALIAS_OF = "alias_of"
_NAMES = itemgetter(0, 2)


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


def observations(
    space: Space, since: int = -FOREVER, seen: Viewpoint = PRESENT, **given: Value
) -> dict[Observation, float]:
    """Those with these values, by the names of their fields, each with its confidence."""
    bind = {"Since": since} | {name.upper(): value for name, value in given.items()}
    found = space.look_up(_OBSERVATIONS, bind) if seen is PRESENT else space.query(_OBSERVATIONS, bind, seen).rows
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
        speaker = "" if speaker is None else check_label(speaker, "speaker")
        thread = "" if thread is None else check_label(thread, "thread")
        episode = f"ep{self._episodes}"
        self.change([("episode", (episode, at, self.now, self._agent, speaker, thread, text), 1)], episode)
        return episode

    def state(self, statements: Sequence[Statement], at: int, episode: str, ends: bool = False) -> None:
        is_end, now = int(ends), self.now
        changes = [
            ("observation", (subject, relation, object_, at, is_end, order, episode, now, FOREVER), 1, confidence)
            for order, (subject, relation, object_, confidence) in enumerate(statements, self._order + 1)
        ]
        self._order += len(statements)
        self.change(changes, episode)
        if not ends:
            self._reopen(statements)
            self._spell(dict.fromkeys(chain.from_iterable(map(_NAMES, statements))))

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
        changes = [("_spelling", row, 1) for row in map(spelling, self._spelt) if row]
        changes += [("_issued", row, -1) for row in self._issued]
        changes.append(("_issued", (self._episodes, self._order), 1))
        return [*self._edits, Edit(changes, "")]

    def _is_written(self, relation: str, row: Row) -> bool:
        table = self._space.catalog.written.get(relation)
        return bool(table and self._space.graph.probe(inspection.claims, table, row))

    def _reopen(self, statements: Iterable[Statement]) -> None:
        """A value that was accepted in a conflict, and has stopped since, is accepted no longer."""
        if "_accepted" in self._space.catalog.written:
            goal = "_accepted(S, R, O), !current(S, R, O)"
            accepted = (said.triple for said in statements if self._is_written("_accepted", said.triple))
            stale = (triple for triple in accepted if rows(self._space, goal, dict(zip("SRO", triple, strict=True))))
            self.change([("_accepted", triple, -1) for triple in stale])

    def _spell(self, names: Iterable[Value]) -> None:
        if not self._suggesting:
            self._spelt.update(names)
            return
        new, table = [], self._space.catalog.written.get("_spelling")
        spelt: dict[Any, None] = dict.fromkeys(filter(None, map(spelling, names)))
        keys = {key for key, _ in spelt}
        stored: list[Any] = self._space.graph.scan(inspection.rows_starting, table, keys) if table else []
        for row in stored:
            spelt.pop(row, None)
        unseen = {key for key, _ in spelt if key not in self._spellings}
        for key, other in sorted(row for row in stored if row[0] in unseen) if unseen else ():
            self._spellings.setdefault(key, []).append(other)
        for row in spelt:
            key, name = row
            if name not in (known := self._spellings.setdefault(key, [])):
                for other in known[:3]:
                    if fold(other) == fold(name):
                        self.suggestions.append(Suggestion(name, other))
                known.append(name)
                new.append(("_spelling", row, 1))
        self.change(new)
