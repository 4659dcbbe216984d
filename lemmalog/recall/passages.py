"""Readies episodes for the layout: where a long one matches the question, and what of each is not true.

No part of a text may be shown without the notes on it, so a note says which part it is about.
"""

import heapq
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from lemmalog.limits import FOREVER
from lemmalog.memory import lines
from lemmalog.memory.drafts import Episode, Observation
from lemmalog.recall.corpus import Weights
from lemmalog.recall.facts import holds, spell_at
from lemmalog.recall.hits import Note, Passage, Span
from lemmalog.recall.library import Library
from lemmalog.recall.terms import WRITTEN_WORD, Analyzer
from lemmalog.recall.wording import standing
from lemmalog.space.space import Space
from lemmalog.values import Triple

_EXCERPTS, _CHUNKS_READ = 5, 3
_SHORT, _LONGEST_MATCH = 400, 80  # characters
_CHUNK = re.compile(r".{1,200}\S{0,60}", re.DOTALL)
_LINE = re.compile(r"[^\r\n]+")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|\u3002|$)")


def passages(
    space: Space, library: Library, episodes: Iterable[Episode], weights: Weights, at: int, room: int
) -> Iterator[Passage]:
    """`weights` are those of the question's terms."""
    size = excerpts = 0
    for episode in episodes:
        if not (text := episode.text).strip():
            continue
        said = library.said.get(episode.id)
        untrue = [each for each in said if _is_untrue(library, each, at)] if said else []
        whole, match = len(text) <= room, None
        length = len(text) + 40 * len(untrue)  # about what a note takes
        if length > min(_SHORT, room // 2) and excerpts < _EXCERPTS and size < room:
            match, excerpts = _match(library.analyzer, text, weights), excerpts + 1
        elif not whole:
            continue
        size += length * (length <= room)
        start, stop = 0, len(text)
        if match and not whole:
            start, stop = max(match[0] - room, 0), min(match[1] + room, stop)
        notes: list[Note] = []
        if said and untrue:
            places = _Places(library.analyzer, episode, said, start, stop) if match else None
            for each in sorted(untrue, key=lambda each: each.order):
                if span := places.of(each.triple) if places else (0, stop):
                    notes.append((_note(space, library, each, at), span[0] - start, span[1] - start))
        match = match and (match[0] - start, match[1] - start)
        cut = start > 0, stop < len(text)
        yield Passage(episode.id, episode.at, episode.thread, episode.speaker, text[start:stop], cut, match, notes)


def _match(analyzer: Analyzer, text: str, weights: Weights) -> Span:
    """Where the question's terms are densest, or else the start. Only the best chunks are read word by word."""

    def worth(number: int) -> float:
        own = set(analyzer.terms(text[edges[number] : edges[number + 1]]))
        return sum(weight for term, weight in weights.items() if term in own)

    edges = [0, *(chunk.end() for chunk in _CHUNK.finditer(text))]
    last, first = len(edges) - 1, len(text) - len(text.lstrip())
    chosen = sorted(heapq.nlargest(_CHUNKS_READ, range(last), key=worth))
    parts = dict.fromkeys((edges[max(number - 1, 0)], edges[min(number + 2, last)]) for number in chosen)
    found = (each for part in parts for each in _stretches(analyzer, WRITTEN_WORD.finditer(text, *part), weights))
    return max(found, key=lambda each: (each[0], each[1] - each[2]), default=(0, first, first + 1))[1:]


def _stretches(analyzer: Analyzer, own: Iterable[re.Match[str]], weights: Weights) -> Iterator[tuple[float, int, int]]:
    """For each word with a term of the question: the weight of those shortly before it too, and where they stand."""
    latest: dict[object, int] = {}
    for word in own:
        if terms := weights.keys() & analyzer.terms_alone(word[0]):
            latest.update(dict.fromkeys(terms, word.start()))
            near = [
                term for term in weights if latest.get(term, -_LONGEST_MATCH) >= max(word.end() - _LONGEST_MATCH, 0)
            ]
            yield sum(weights[term] for term in near), min(latest[term] for term in near), word.end()


def _is_untrue(library: Library, said: Observation, at: int) -> bool:
    """Whether a reader who took it for true at that time would be wrong."""
    return bool(said.ends) or said.withdrawn != FOREVER or not holds(library.spells(said.triple), at)


def _note(space: Space, library: Library, said: Observation, at: int) -> str:
    spells = library.spells(said.triple)
    if said.withdrawn != FOREVER:
        why = "withdrawn"
    elif said.ends:
        why = "ended"
    elif spells:
        why = standing(space, said.triple, spell_at(spells, at), at)
    else:
        why = "superseded or ended at once"
    return f"{why}: {lines.show(*said.triple)}"


class _Places:
    """Where a stretch of an episode says its triples: in lines of the protocol, or else in prose."""

    def __init__(
        self, analyzer: Analyzer, episode: Episode, said: Iterable[Observation], start: int, stop: int
    ) -> None:
        text, triples = episode.text, {each.triple for each in said}
        self._analyzer, self._text = analyzer, text
        self._lines: dict[Triple, Span] = {}
        self._prose: dict[str, Span] = {}
        """From the first sentence with each term to the last."""
        self._all_prose: Span | None = None
        self._terms: set[str] | None = None
        for line in _LINE.finditer(text, text.rfind("\n", 0, start) + 1):
            if line.start() >= stop:
                break
            if (triple := _stated(line[0], episode.speaker)) and triple in triples:
                self._lines[triple] = _around(self._lines.get(triple), line.span())
                continue
            for sentence in _SENTENCE.finditer(text, *line.span()):
                if sentence.end() > start and sentence.start() < stop:
                    self._all_prose = _around(self._all_prose, sentence.span())
                    for term in analyzer.terms(sentence[0]):
                        self._prose[term] = _around(self._prose.get(term), sentence.span())

    def of(self, triple: Triple) -> Span | None:
        """Prose says a triple where it names the object. If it never does, any of it may."""
        found = self._lines.get(triple)
        if self._all_prose is None:
            return found
        self._terms = self._terms or set(self._analyzer.terms(self._text))
        terms = self._analyzer.terms(str(triple[2]))
        if self._terms.isdisjoint(terms):
            return found or self._all_prose
        for span in filter(None, map(self._prose.get, terms)):
            found = _around(found, span)
        return found


def _stated(line: str, speaker: str) -> Triple | None:
    with suppress(lines.UnreadableError):
        return lines.parse(line, speaker).triple if "-->" in line else None
    return None


def _around(first: Span | None, second: Span) -> Span:
    return (min(first[0], second[0]), max(first[1], second[1])) if first else second
