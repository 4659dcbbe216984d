"""An inverted index over numbered documents. It finds a shortlist, which rank-bm25 then scores.

The shortlist takes a bounded number of postings, those of the rarest terms first, and of a common term only the latest.
That term still counts for the older documents that rarer ones have found.
"""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

Numbers = NDArray[np.int32]
Scores = NDArray[np.float64]
Weights = Mapping[Hashable, float]

_POSTINGS, _LEAST_POSTINGS = 30_000, 3000  # that a search reads in all, and of any one key
_SURPLUS = 1.25
_MOST_KEYS = 64
_K1, _B = 1.2, 0.5


def view(column: "array[Any]") -> NDArray[Any]:
    """The array cannot grow while this lives."""
    return np.frombuffer(column, column.typecode)


def best(documents: Numbers, scores: NDArray[Any], count: int) -> Numbers:
    return documents if len(documents) <= count else documents[np.argpartition(scores, -count)[-count:]]


def within(sizes: NDArray[Any], room: int) -> NDArray[np.bool_]:
    """Of hits in order: the first, which give the layout a choice, and any that is smaller than all before it."""
    filled = np.cumsum(np.minimum(sizes, room // 8 + 1) * (sizes <= room))  # a long one may well be passed over
    return (filled <= _SURPLUS * room) | (np.diff(np.minimum.accumulate(sizes), prepend=room + 1) < 0)


class _Scorer(BM25Okapi):  # type: ignore[misc]
    """For the term 0 in a few documents, with the statistics of all, and before its inverse frequency."""

    def __init__(self, counts: list[dict[int, int]], lengths: Numbers, average: float) -> None:
        self.doc_freqs, self.doc_len, self.corpus_size = counts, lengths, len(counts)
        self.avgdl, self.idf, self.k1, self.b = average, {0: 1}, _K1, _B


class Corpus:
    """A term is a text. Any other key is a *tag*: it can be searched for, but does not make a document longer.

    A document that is removed keeps its number and its postings, with the length 0.
    """

    def __init__(self) -> None:
        self._postings: defaultdict[Hashable, array[int]] = defaultdict(partial(array, "i"))
        """In order of the documents, once for each time that one has the key."""
        self._frequencies: Counter[Hashable] = Counter()
        self._lengths = array("i")
        self._scratch = array("f")
        self._total = 0
        self.size = 0

    def add(self, terms: Sequence[str], tags: Iterable[Hashable] = ()) -> int:
        number, keys, postings = len(self._lengths), [*terms, *tags], self._postings
        for key in keys:
            postings[key].append(number)
        self._frequencies.update(set(keys))
        self._lengths.append(len(terms) + 1)
        self._scratch.append(0)
        self._total += len(terms) + 1
        self.size += 1
        return number

    def remove(self, number: int, terms: Sequence[str], tags: Iterable[Hashable] = ()) -> None:
        self._frequencies.subtract({*terms, *tags})
        self._total -= self._lengths[number]
        self._lengths[number] = 0
        self.size -= 1

    def is_wasteful(self) -> bool:
        return len(self._lengths) > 2 * self.size + 10_000

    def frequency(self, key: Hashable) -> int:
        return self._frequencies[key]

    def idf(self, key: Hashable) -> float:
        """Unlike that of `BM25Okapi`, it is positive however small the corpus is."""
        frequency = self._frequencies[key]
        return math.log(1 + (self.size - frequency + 0.5) / (frequency + 0.5))

    def weigh(self, keys: Iterable[Hashable]) -> dict[Hashable, float]:
        """The inverse document frequencies of those that occur. Of a long query, only the rarest count."""
        known = sorted((key for key in dict.fromkeys(keys) if self._frequencies[key]), key=self.frequency)
        return {key: self.idf(key) for key in known[:_MOST_KEYS]}

    def having(self, key: Hashable, most: int) -> Numbers:
        """The latest documents with a key. They may repeat, and may have been removed."""
        return view(self._postings[key])[-most:] if key in self._postings else np.zeros(0, np.int32)

    def gather(self, weights: Weights, exact: int = _POSTINGS) -> tuple[Numbers, Scores]:
        """The documents with any of these keys, each with the sum of their weights, lessened for a long one.

        For the first `exact` that are found, every commoner key counts, however old they are.
        """
        scratch, found = view(self._scratch), [np.zeros(0, np.int32)]
        try:
            left = _POSTINGS
            for key in sorted(weights, key=self.frequency):
                documents = self.having(key, max(left // 2, _LEAST_POSTINGS))
                left -= len(documents)
                if len(documents) < len(postings := self._postings.get(key, ())):
                    older, every = np.concatenate(found)[:exact].astype(np.int32), self.having(key, len(postings))
                    older = older[older < documents[0]]
                    scratch[older[every[every.searchsorted(older)] == older]] += weights[key]
                documents = documents.astype(np.intp)  # which each use as an index would do again
                before = scratch[documents]
                is_new = before == 0
                is_new[1:] &= documents[1:] != documents[:-1]
                found.append(documents[is_new])
                scratch[documents] = before + weights[key]
            documents = np.concatenate(found)
            sums = scratch[documents]
        finally:
            for documents_found in found:
                scratch[documents_found] = 0
        lengths, documents = view(self._lengths)[documents], documents.astype(np.int32)
        scores = sums / (lengths * (_K1 * _B * self.size / max(self._total, 1)) + (1 + _K1 * (1 - _B)))
        return (documents, scores) if self.size == len(self._lengths) else (documents[lengths > 0], scores[lengths > 0])

    def counts(self, keys: Iterable[Hashable], documents: Numbers) -> NDArray[Any]:
        """For each key, which some document must have, how often each of these has it."""
        views = (view(self._postings[key]) for key in keys)
        rows = [each.searchsorted(documents, "right") - each.searchsorted(documents) for each in views]
        return np.array(rows, np.int64).reshape(len(rows), len(documents))

    def score(self, weights: Weights, documents: Numbers, counts: NDArray[Any]) -> Scores:
        """BM25 as a share of the best. The weights stand for inverse frequencies, and `counts` are of their keys."""
        keys, having = np.nonzero(counts)
        if not len(keys):
            return np.zeros(len(documents))
        # What a term adds depends only on its count and the document's length, and few such pairs differ.
        pairs = counts[keys, having] << 32 | view(self._lengths)[documents[having]]
        distinct = np.sort(pairs)
        distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
        found = [{0: count} for count in (distinct >> 32).tolist()]
        parts = _Scorer(found, distinct & 0xFFFFFFFF, self._total / self.size).get_scores([0])
        idf = np.fromiter(weights.values(), float)
        scores = np.bincount(having, idf[keys] * parts[distinct.searchsorted(pairs)], len(documents))
        return scores / float(scores.max())
