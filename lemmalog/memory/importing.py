"""An import: any number of parts, which become one transaction. The wire specification defines the parts.

An import either adds facts and observations, as other writes do, or *restores* a whole space into an empty one. Only
the latter brings batches, and rows of the memory's own relations, which are therefore checked here.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from lemmalog.dataflow.kernels.costs import to_cost
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.errors import DataError, Error, ProtocolError, UsageError
from lemmalog.memory.drafts import Draft, rows
from lemmalog.memory.dumping import describe
from lemmalog.memory.lines import Statement, check_relation
from lemmalog.results import Commit
from lemmalog.space.catalog import check_name
from lemmalog.space.sources import Source
from lemmalog.space.space import Space
from lemmalog.times import check_clock, check_time
from lemmalog.values import Value, canonical, check_label

_VALUE = (int, float, str)
_COLUMNS: dict[str, tuple[Any, ...]] = {
    "observation": (_VALUE, str, _VALUE, int, int, int, str, int, int),
    "episode": (str, int, int, str, str, str, str),
    "_issued": (int, int),
    "_spelling": (int, str),
    "_accepted": (_VALUE, _VALUE, _VALUE),
    "_pending": (str,),
    "_vector": (str, str, str),
}
_EPISODE = re.compile(r"ep[1-9][0-9]{0,17}")
_BASE64 = re.compile(r"(?=.)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_NEW_SPACE = "import it into a new space, with --space NAME"


@dataclass
class _Facts:
    """Rows of one source and confidence are `encoded`. Others are `claims`: a row, a source and a confidence each."""

    place: str
    relation: str
    source: Any = None
    confidence: Any = None
    encoded: ZSet | None = None
    claims: list[Any] = field(default_factory=list)


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise error.within(place) from None


def import_parts(space: Space, agent: str, parts: Iterable[Any]) -> Commit:
    work = _Import(space, check_label(agent, "agent"))
    for number, part in enumerate(parts):
        if not (isinstance(part, tuple) and len(part) > 1 and isinstance(part[1], str)):
            raise ProtocolError("a part does not start with its kind and its place", "follow the wire specification")
        try:
            work.add(part, number == 0)
        except Error as error:
            raise error.within(part[1]) from None
    return work.prepare()


class _Import:
    def __init__(self, space: Space, agent: str) -> None:
        self._space, self._agent = space, agent
        self._facts: list[_Facts] = []
        self._draft: Draft | None = None
        self._relation = cache(check_relation)
        self._restoring = False
        self._stale: list[Any] = []
        self._clock: int | None = None
        self._batches: dict[int, Source] = {}
        self._batch_facts: set[tuple[Value, str, Any]] = set()
        self._issued, self._used = (0, 0), (0, 0)
        self._dimensions: dict[str, int] = {}
        space.transactions.tidy()
        space.clock.tick_to_write()

    def add(self, part: tuple[Any, ...], first: bool) -> None:
        match part:
            case ("facts", place, relation, tuple(facts), source, confidence):
                self._add_facts(place, check_name(relation), facts, source, confidence)
            case ("episode", _, str(text), at, bool(ends), tuple(said)) if not self._restoring:
                self._add_episode(text, check_time(at, "time"), ends, said)
            case ("space", _, bool(bare), bool() | None as manual, clock) if first:
                self._start_restoring(bare, manual, check_clock(clock))
            case ("batch", _, int(number), str(text), bool(lazy)) if self._restoring:
                if not 0 < number < 2**61 or number in self._batches:
                    raise DataError(f"{number} is not the number of a new batch", "give each batch its own")
                source = self._batches[number] = self._space.parse(text, lazy)
                self._batch_facts.update((number, *fact) for fact in source.facts)
            case _:
                raise ProtocolError("a part is ill-formed, or out of place", "follow the wire specification")

    def prepare(self) -> Commit:
        space = self._space
        if not self._restoring:
            return space.absorb(self._write)
        if any(used > issued for used, issued in zip(self._used, self._issued, strict=True)):
            raise DataError("`_issued` is behind the episodes or observations", "export the space again")
        if self._clock is not None and self._clock > space.transactions.clock:
            space.clock.set(self._clock)  # which is committed or aborted together with the rest
        return space.absorb(self._write, self._batches)

    def _start_restoring(self, bare: bool, manual: bool | None, clock: int | None) -> None:
        space, kind = self._space, describe(self._space)
        written = [table for name, table in space.catalog.written.items() if name != "_issued"]
        if space.batches() or space.graph.count_facts(written):
            raise UsageError("this file is a whole space, and the space to import it into is not empty", _NEW_SPACE)
        if bare != kind["bare"]:
            cause = "is of a bare space, and this space is not" if bare else "needs the prelude, and this space is bare"
            raise UsageError(f"the file {cause}", _NEW_SPACE)
        if manual is not None and manual != (kind["clock"] is not None):
            cause = f"the file's clock {'is manual' if manual else 'follows the wall'}, unlike this space's"
            raise UsageError(cause, _NEW_SPACE)
        if manual and clock is not None and clock < kind["clock"]:
            raise UsageError("this space's clock is past the file's, and never goes back", _NEW_SPACE)
        self._restoring, self._clock = True, clock if manual else None
        self._stale = [] if bare else [("_issued", row, -1) for row in rows(space, "_issued(Episodes, Observations)")]

    def _add_episode(self, text: str, at: int | None, ends: bool, said: Sequence[Any]) -> None:
        if self._draft is None:
            self._draft = Draft(self._space, self._agent, suggesting=False)
        at = self._draft.now if at is None else at
        episode = self._draft.add_episode(check_label(text, "text"), at)
        self._draft.state(list(map(self._statement, said)), at, episode, ends)

    def _statement(self, item: Any) -> Statement:
        if not (isinstance(item, tuple) and len(item) == 4 and isinstance(item[1], str)):
            raise DataError("a statement is not a subject, a relation, an object and a confidence", "pass those four")
        subject, relation, object_, confidence = item
        if subject == "" or object_ == "":
            raise DataError("a name is empty", "give each statement a subject and an object")
        to_cost(confidence)
        return Statement(canonical(subject), self._relation(relation), canonical(object_), confidence)

    def _add_facts(self, place: str, relation: str, facts: Sequence[Any], source: Any, confidence: Any) -> None:
        if self._restoring and relation in self._space.catalog.prelude.sealed:
            self._check_own(relation, facts)
        source = self._agent if source is None else source
        if isinstance(source, str) and not isinstance(confidence, tuple):
            to_cost(confidence)
            source = check_label(source, "source")
            self._facts.append(_Facts(place, relation, source, confidence, self._space.encode(facts)))
            return
        columns = [each if isinstance(each, tuple) else repeat(each, len(facts)) for each in (source, confidence)]
        if any(isinstance(each, tuple) and len(each) != len(facts) for each in columns):
            raise DataError("the rows, sources and confidences differ in number", "give one for all, or one for each")
        claims = list(zip(facts, *columns, strict=True))
        for row, holder, _ in claims:
            if type(holder) is not str and not self._is_of_batch(holder, relation, row):
                raise DataError("a source is neither text nor a batch that states the fact", "pass text")
        self._facts.append(_Facts(place, relation, claims=claims))

    def _is_of_batch(self, source: object, relation: str, row: object) -> bool:
        plain = type(source) is int and isinstance(row, tuple) and all(isinstance(value, _VALUE) for value in row)
        return plain and (source, relation, row) in self._batch_facts

    def _check_own(self, relation: str, facts: Sequence[Any]) -> None:
        """The memory relies on what these rows look like."""
        refusal = DataError(f"a row of `{relation}` is not as the memory writes it", "export the space again")
        if (kinds := _COLUMNS.get(relation)) is None or not all(
            isinstance(row, tuple) and len(row) == len(kinds) and all(map(isinstance, row, kinds)) for row in facts
        ):
            raise refusal
        episodes, order = self._used
        for row in facts:
            if relation == "observation":
                order = max(order, row[5])
            elif relation == "episode":
                if not _EPISODE.fullmatch(row[0]):
                    raise refusal
                episodes = max(episodes, int(row[0][2:]))
            elif relation == "_issued":
                if any(self._issued):
                    raise refusal
                self._issued = row
            elif relation == "_vector":
                size = len(row[2].rstrip("="))
                if not _BASE64.fullmatch(row[2]) or self._dimensions.setdefault(row[0], size) != size:
                    raise refusal
        self._used = episodes, order

    def _write(self) -> None:
        graph, catalog = self._space.graph, self._space.catalog
        resolve = catalog.resolve_any if self._restoring else catalog.resolve
        if self._restoring:
            graph.apply(self._stale, "", None, resolve)
        for facts in self._facts:
            with _at(facts.place):
                encoded = facts.encoded
                if encoded and encoded.count and (table := resolve(facts.relation, encoded.arity, True)):
                    graph.load(table, encoded, facts.source, to_cost(facts.confidence))
                for source, claims in groupby(facts.claims, itemgetter(1)):
                    graph.apply([(facts.relation, row, 1, weight) for row, _, weight in claims], source, None, resolve)
        for edit in self._draft.edits() if self._draft else ():
            graph.apply(edit.changes, edit.source, None, catalog.resolve_any)
