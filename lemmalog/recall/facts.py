"""Ranks facts for a question: by their terms, by the entities that it names, and by the neighbours of those."""

from array import array
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from lemmalog.limits import FOREVER
from lemmalog.recall.corpus import Corpus, Weights, best, view
from lemmalog.recall.terms import Analyzer, pieces, stop_names_asked
from lemmalog.values import Row, Value

TRIPLE = "current"
_NAMED, _NEIGHBOUR, _PAST = 1.5, 0.4, 0.6
_LONGEST_NAME = 12
_MOST_NAMES, _MOST_NEIGHBOURS = 20, 20

Spell = tuple[int, int, int]
Spells = dict[Spell, float]
"""The confidence of each start, stop and time of assertion. A fact that is no triple has one, for all time."""
ALWAYS, NEVER = (-FOREVER, FOREVER, 0), (-FOREVER, -FOREVER, 0)


class Ranked(NamedTuple):
    relation: str
    row: Row
    spells: Spells
    score: float


class Facts:
    """A triple is one document for all of its edges. Its values are tags, as tuples of one."""

    def __init__(self, analyzer: Analyzer, triples: bool) -> None:
        self._analyzer, self._corpus, self._triples = analyzer, Corpus(), triples
        self._numbers: dict[tuple[str, Row], int] = {}
        self._all: list[tuple[str, Row, Spells] | None] = []
        self._starts, self._stops = array("q"), array("q")
        """At least the time from the first of a fact's spells to the last."""
        self._relations, self._relation_numbers = array("i"), dict[str, int]()
        self._names: dict[str, list[str]] = {}

    def is_wasteful(self) -> bool:
        return self._corpus.is_wasteful()

    def has(self, term: str) -> bool:
        return self._corpus.frequency(term) > 0

    def idf(self, term: str) -> float:
        return self._corpus.idf(term)

    def spells(self, relation: str, row: Row) -> Spells:
        return {} if (number := self._numbers.get((relation, row))) is None else self._spells(number)

    def put(self, relation: str, row: Row, spell: Spell, confidence: float) -> None:
        if (number := self._numbers.get((relation, row))) is None:
            terms, tags = self._keys(relation, row)
            for (value,) in tags:
                if isinstance(value, str) and not self._corpus.frequency((value,)):
                    self._name(value)
            number = self._numbers[relation, row] = self._corpus.add(terms, tags)
            self._all.append((relation, row, {}))
            self._relations.append(self._relation_numbers.setdefault(relation, len(self._relation_numbers)))
            self._starts.append(FOREVER)
            self._stops.append(-FOREVER)
        self._spells(number)[spell] = confidence
        self._starts[number], self._stops[number] = (
            min(self._starts[number], spell[0]),
            max(self._stops[number], spell[1]),
        )

    def drop(self, relation: str, row: Row, spell: Spell) -> None:
        """Call `settle` once the rows that replace it are in."""
        self.spells(relation, row).pop(spell, None)

    def settle(self, relation: str, row: Row) -> None:
        if (number := self._numbers.get((relation, row))) is None:
            return
        if spells := self._spells(number):
            self._stops[number] = max(stop for _, stop, _ in spells)
        else:
            self._corpus.remove(number, *self._keys(relation, row))
            del self._numbers[relation, row]
            self._all[number] = None

    def named_in(self, question: str) -> list[Value]:
        """The values that stand in the question, in any case and with any separators. The longest name wins."""
        asked, found, covered = pieces(question)[:2000], list[Value](), 0
        proper = set(stop_names_asked(question)) if self._names else ()
        for start in range(len(asked)):
            for stop in range(min(start + _LONGEST_NAME, len(asked)), max(start, covered), -1):
                names = [
                    name for name in self._names.get(" ".join(asked[start:stop]), ()) if self._corpus.frequency((name,))
                ]
                if names and (self._analyzer.terms_of(asked[start:stop], proper) or names[0] in question.split()[1:]):
                    found += names
                    covered = stop
                    break
        return list(dict.fromkeys(found))[:_MOST_NAMES]

    def rank(
        self,
        question: str,
        at: int,
        size: int,
        named: Iterable[Value],
        similar: Mapping[str, float],
        without: Collection[str],
    ) -> tuple[list[Ranked], dict[Value, float]]:
        """Best first, `without` some relations, and what each value adds. One that does not hold `at` counts less."""
        corpus, boosts = self._corpus, dict[Value, float](similar.items()) | dict.fromkeys(named, _NAMED)
        if not corpus.size:
            return [], boosts
        weights = corpus.weigh(self._analyzer.asked(question))
        found = self._rank(weights, boosts, at, size, without)
        direct = (each for each in found if holds(each.spells, at) and any(boosts.get(v) == _NAMED for v in each.row))
        neighbours = dict.fromkeys(value for each in direct for value in self._values(each.relation, each.row))
        if new := [value for value in neighbours if value not in boosts and isinstance(value, str)]:
            boosts |= dict.fromkeys(new[:_MOST_NEIGHBOURS], _NEIGHBOUR)
            found = self._rank(weights, boosts, at, size, without)
        return found, boosts

    def _rank(
        self,
        weights: Weights,
        boosts: Mapping[Value, float],
        at: int,
        size: int,
        without: Collection[str],
    ) -> list[Ranked]:
        corpus, total = self._corpus, sum(weights.values())
        tags: dict[Hashable, float] = {(value,): boost for value, boost in boosts.items() if corpus.frequency((value,))}
        documents, scores = corpus.gather({key: weight / total for key, weight in weights.items()} | tags)
        if without:
            unwanted = [self._relation_numbers.get(name, -1) for name in without]
            kept = ~np.isin(view(self._relations)[documents], unwanted)
            documents, scores = documents[kept], scores[kept]
        if not len(documents):
            return []
        starts, stops = view(self._starts), view(self._stops)
        # Of what is over, the latest comes first.
        share = np.where(
            (starts[documents] <= at) & (at < stops[documents]), 1, _PAST + np.minimum(stops[documents], at) / 1e14
        )
        documents = np.sort(best(documents, scores * share, size))
        scores = corpus.score(weights, documents, corpus.counts(weights, documents))
        scores += np.array(list(tags.values())) @ (corpus.counts(tags, documents) > 0)
        facts = zip(filter(None, map(self._all.__getitem__, documents.tolist())), scores.tolist(), strict=True)
        ranked = [Ranked(*fact, score * (1 if holds(fact[2], at) else _PAST)) for fact, score in facts]
        return sorted(
            ranked, key=lambda each: (each.score, max(each.spells)[1], max(each.spells.values())), reverse=True
        )

    def _spells(self, number: int) -> Spells:
        fact = self._all[number]
        assert fact
        return fact[2]

    def _values(self, relation: str, row: Row) -> Row:
        """A relation's name is no entity, and makes no neighbours."""
        return row[::2] if self._triples and relation == TRIPLE else row

    def _keys(self, relation: str, row: Row) -> tuple[list[str], list[tuple[Value]]]:
        texts = row if self._triples and relation == TRIPLE else (relation, *row)
        return self._analyzer.terms(" ".join(map(str, texts))), [(value,) for value in set(self._values(relation, row))]

    def _name(self, value: str) -> None:
        if len(value) < 200 and 0 < len(own := pieces(value)) <= _LONGEST_NAME:
            names = self._names.setdefault(" ".join(own), [])
            if value not in names:
                names.append(value)


def holds(spells: Spells, at: int) -> bool:
    return any(start <= at < stop for start, stop, _ in spells)


def spell_at(spells: Spells, at: int) -> Spell:
    """Of those that have started by then, the one that lasts longest, or else the first."""
    return max((each for each in spells if each[0] <= at), key=lambda each: each[1], default=min(spells))
