"""Ranks episodes for a question.

An answer often shares no word with the question, but follows a turn that does. So the turns of one thread on one day
form a *sitting*, and each is also scored by those around it. A score is a weighted sum of signals, and is about the
logarithm of the odds that the episode is needed, for each character that it takes.
"""

import math
import re
import time
from array import array
from bisect import bisect
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lemmalog.memory.drafts import Episode
from lemmalog.recall import cues
from lemmalog.recall.corpus import Corpus, Numbers, Scores, Weights, best, view, within
from lemmalog.recall.terms import STOP_WORDS, Analyzer, stop_names, stop_names_asked, words
from lemmalog.recall.vectors import Similarity
from lemmalog.times import DAY
from lemmalog.values import Value

# The weight of each signal, without an embedder and with one. docs/recall.md says what they are.
_WEIGHTS = {
    "terms": (2.7, 1.3),
    "reply": (1.8, 1.1),
    "earlier": (1.1, 0.7),
    "around": (2.8, 2.3),
    "sitting": (2.0, 1.6),
    "speaker": (2.3, 2.4),
    "month": (3.2, 3.0),
    "week": (2.0, 2.2),
    "when": (1.7, 1.7),
    "dated": (0.3, 0.4),
    "own": (0.5, 0.4),
    "asks": (-0.4, -0.5),
    "opens": (0.7, 0.7),
    "novelty": (0.5, 0.4),
    "meaning": (0, 1.8),
    "meaning before": (0, 0.6),
    "meaning after": (0, 0.3),
}
_SOURCE = 4.0  # for the source of the best fact
_NAME = 0.1  # of its weight, for a speaker's name in a text, where it is mostly a form of address
_NONE = -1
_EXACT = 300  # of the episodes that rare terms find, those for which common terms count in the shortlist


class Topic(NamedTuple):
    """The speakers that a question names, and the weights of its terms."""

    speakers: list[str]
    weights: Weights


class Episodes:
    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer, self._corpus = analyzer, Corpus()
        self.all: list[Episode] = []
        self.numbers: dict[str, int] = {}
        self._longest = 0
        self._speakers: dict[str, int] = {}
        self._named: dict[str, set[str]] = {}
        """The speakers that have each word in their name."""
        self._sittings: dict[tuple[str, int], list[int]] = {}
        self._columns: dict[str, array[Any]] = {
            name: array("i") for name in ("before", "after", "sitting", "speaker", "month", "size")
        }
        self._columns |= {"at": array("q")} | {name: array("f") for name in ("dated", "own", "asks", "novelty")}

    def add(self, episode: Episode) -> None:
        """Only an erasure removes one, and that drops the index."""
        own, corpus = words(episode.text), self._corpus
        terms, day = self._analyzer.terms_of(own, stop_names(episode.text)), time.gmtime(episode.at)
        novelty = math.log1p(min(sum(not corpus.frequency(term) for term in set(terms)), 20))
        if episode.speaker not in self._speakers:
            self._speakers[episode.speaker] = len(self._speakers)
            for word in words(episode.speaker):
                self._named.setdefault(word, set()).add(episode.speaker)
        tags = ("speaker", episode.speaker), ("month", day.tm_mon), ("month", day.tm_mon, day.tm_year)
        self.numbers[episode.id] = number = corpus.add(terms, tags)
        self.all.append(episode)
        before, after, sitting = self._seat(episode, number)
        values = (
            *(before, after, sitting, self._speakers[episode.speaker], 12 * day.tm_year + day.tm_mon - 1),
            *(len(episode.speaker) + len(episode.text) + 3, episode.at),
            *(not cues.TIME_WORDS.isdisjoint(own), not cues.OWN_WORDS.isdisjoint(own), "?" in episode.text, novelty),
        )
        for column, value in zip(self._columns.values(), values, strict=True):
            column.append(value)
        self._longest = max(self._longest, self._columns["size"][-1])

    def topic(self, question: str, aliases: Sequence[Value] = ()) -> Topic:
        """The `aliases` of the names in a question count as part of it."""
        others = [words(str(alias)) for alias in aliases]
        own = [*words(question), *chain.from_iterable(others)]
        asked, proper = set(own), {*stop_names_asked(question), *(name[0] for name in others if len(name) == 1)}
        proper &= STOP_WORDS
        named = {each for word in asked if self._analyzer[word] or word in proper for each in self._named.get(word, ())}
        speakers = sorted({speaker for speaker in named if asked.issuperset(words(speaker))} or named)[:20]
        names = set(self._analyzer.terms_of([word for speaker in speakers for word in words(speaker)], proper))
        weights = self._corpus.weigh(self._analyzer.terms_of(own, sorted(proper)))
        return Topic(speakers, {term: idf * (_NAME if term in names else 1) for term, idf in weights.items()})

    def in_first_person(self, question: str) -> str:
        """Speakers do not call themselves by name, so the question is closer to their words without it."""
        names = "|".join(map(re.escape, self.topic(question).speakers))
        return (
            re.sub(rf"\b(?:{names})\b(['\u2019]s)?", lambda m: "my" if m[1] else "I", question) if names else question
        )

    def rank(
        self,
        question: str,
        topic: Topic,
        until: int | None,
        room: int,
        similar: Similarity | None,
        sources: Mapping[str, float],
    ) -> list[Episode]:
        """Best first, for a text of `room` characters. `sources` scores the episodes that the best facts came from."""
        cited = np.array([self.numbers[episode] for episode in sources], np.int32)
        documents, signals = self._signals(question, topic, until, room, similar, cited)
        scores = -np.log(view(self._columns["size"])[documents].clip(40, 600))
        for name, signal in signals.items():
            scores += _WEIGHTS[name][similar is not None] * signal
        for number, score in zip(cited.tolist(), sources.values(), strict=True):
            scores[documents == number] += _SOURCE * score
        documents = documents[np.argsort(scores, kind="stable")[::-1]]
        return list(map(self.all.__getitem__, documents[within(view(self._columns["size"])[documents], room)].tolist()))

    def _signals(
        self, question: str, topic: Topic, until: int | None, room: int, similar: Similarity | None, cited: Numbers
    ) -> tuple[Numbers, dict[str, NDArray[Any]]]:
        """The shortlist, in order of number, and each signal for it."""
        (speakers, weights), periods = topic, cues.periods(question)[:4]
        documents = self._shortlist(weights, speakers, periods, until, room, similar, cited)
        column = {name: view(own)[documents] for name, own in self._columns.items()}

        def beside(side: str) -> NDArray[np.intp]:
            """The position of each one's neighbour, or else one past the end."""
            found = documents.searchsorted(column[side])
            return np.append(
                np.where(np.append(documents, _NONE)[found] == column[side], found, len(found)), len(found)
            )

        before, after = beside("before"), beside("after")
        counts = self._corpus.counts(weights, documents)
        terms = np.append(self._corpus.score(weights, documents, counts), 0)
        has = np.append(counts > 0, np.zeros((len(counts), 1), bool), axis=1)
        near = has | has[:, before] | has[:, after] | has[:, before[before]] | has[:, after[after]]
        idf = np.array(list(weights.values()))
        _, sittings = np.unique(column["sitting"], return_inverse=True)
        peaks = np.zeros(len(documents))
        np.maximum.at(peaks, sittings, terms[:-1])
        signals = {
            "terms": terms[:-1],
            "reply": (terms * np.append(column["asks"], 0))[before[:-1]],
            "earlier": terms[before[before[:-1]]],
            "around": (idf @ near[:, :-1]) / (idf.sum() or 1),
            "sitting": peaks[sittings],
            "speaker": self._are_by(speakers, documents),
            "month": self._are_in(periods, documents),
            "week": np.zeros(len(documents)),
            "when": column["dated"] * bool(cues.ASKS_WHEN.match(question)),
            "opens": (column["before"] == _NONE) | (view(self._columns["before"])[column["before"]] == _NONE),
            **{name: column[name] for name in ("dated", "own", "asks", "novelty")},
        }
        for day in filter(None, map(cues.day_number, periods)):  # people tell of a day soon after it
            signals["week"][(column["at"] >= day * DAY) & (column["at"] < (day + 8) * DAY)] = 1
        if similar:
            meaning = np.append(similar.standard, 0)
            signals["meaning"] = meaning[documents]
            signals |= {f"meaning {side}": meaning[column[side]] for side in ("before", "after")}
        return documents, signals

    def _shortlist(
        self,
        weights: Weights,
        speakers: list[str],
        periods: list[cues.Period],
        until: int | None,
        room: int,
        similar: Similarity | None,
        cited: Numbers,
    ) -> Numbers:
        column, size = {name: view(own) for name, own in self._columns.items()}, 60 + room // 100

        def top(documents: Numbers, scores: Scores) -> Numbers:
            if until is not None:
                documents, scores = documents[kept := column["at"][documents] <= until], scores[kept]
            if len(documents) > size and (speakers or periods):
                scores = scores * (1 + self._are_by(speakers, documents) + 2 * self._are_in(periods, documents))
            if self._longest <= room:
                return best(documents, scores, size)
            fits = column["size"][documents] <= room  # so that no number of long ones can crowd the others out
            return np.append(best(documents[fits], scores[fits], size), best(documents[~fits], scores[~fits], 5))

        parts = [top(*self._corpus.gather(weights, _EXACT))]
        if similar:
            parts.append(top(similar.close, similar.standard[similar.close]))
        hits = np.concatenate(parts)
        for side in (column["before"], column["after"]):
            first = side[hits]
            parts += [first, side[first[first != _NONE]]]
        tags: list[Hashable] = [("speaker", speaker) for speaker in speakers]
        for tag in (*tags, *(("month", month, year) if year else ("month", month) for year, month, _ in periods)):
            documents = self._corpus.having(tag, 20 * size)
            parts.append(top(documents, 1 + column["novelty"][documents] + column["dated"][documents]))
        listed = np.sort(np.concatenate([*parts, cited]))
        found: Numbers = listed[np.diff(listed, prepend=_NONE) > 0]
        if until is not None:
            found = found[column["at"][found] <= until]
        return found

    def _are_by(self, speakers: list[str], documents: Numbers) -> NDArray[np.bool_]:
        own, found = view(self._columns["speaker"])[documents], np.zeros(len(documents), bool)
        for speaker in speakers:
            found |= own == self._speakers[speaker]
        return found

    def _are_in(self, periods: list[cues.Period], documents: Numbers) -> NDArray[np.bool_]:
        found = np.zeros(len(documents), bool)
        for year, month, _ in periods:
            own = view(self._columns["month"])[documents]
            found |= (own if year else own % 12) == 12 * (year or 0) + month - 1
        return found

    def _seat(self, episode: Episode, number: int) -> tuple[int, int, int]:
        """Link an episode into its sitting. Returns its neighbours, and the number that stands for the sitting."""
        if not (episode.speaker or episode.thread):  # a note, which is no turn of a conversation
            return _NONE, _NONE, number
        members = self._sittings.setdefault((episode.thread, episode.at // DAY), [])
        sitting = self._columns["sitting"][members[0]] if members else number
        position = bisect(members, episode.at, key=self._columns["at"].__getitem__)
        before, after = (
            members[position - 1] if position else _NONE,
            members[position] if position < len(members) else _NONE,
        )
        members.insert(position, number)
        for side, neighbour in (("after", before), ("before", after)):
            if neighbour != _NONE:
                self._columns[side][neighbour] = number
        return before, after, sitting
