"""The space's side of `context`: finds the facts, the changes and the episodes that bear on a question."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from lemmalog.errors import LimitError, UsageError
from lemmalog.limits import FOREVER, MAX_BUDGET
from lemmalog.memory import lines
from lemmalog.memory.drafts import Episode, rows
from lemmalog.recall.corpus import within
from lemmalog.recall.facts import ALWAYS, TRIPLE, Ranked
from lemmalog.recall.hits import Hits, Passage, Recalled
from lemmalog.recall.library import Library, library_of
from lemmalog.results import ADDED, CLEARED
from lemmalog.space.readers import Viewpoint
from lemmalog.space.space import Space
from lemmalog.times import check_time, show_date
from lemmalog.values import Row, Value, check_label, show_value

_OLDER_VALUES, _CITED_FACTS, _EXCERPTS, _CORRECTIONS = 3, 10, 5, 20
_SHORT = 400
_SENTENCE = re.compile(r"[^.!?\n\u3002]{1,300}[.!?\n\u3002]*")


def search(space: Space, query: object, room: int, since: Any, valid_at: object, model: Any, vector: Any) -> Hits:
    """`room` is the most characters that the text could have. `vector` is the query's, by the embedder `model`."""
    question, at = check_label(query, "query"), check_time(valid_at, "valid_at")
    if not 0 < room <= MAX_BUDGET * 16:
        raise UsageError(
            f"there is room for {room} characters", "pass a positive number, for a budget within the limit"
        )
    now = space.clock.read()
    space.check_readable(["edge"] if space.catalog.prelude.source else [])
    library = library_of(space)
    close, similar = {}, None
    if vector is not None:
        vectors = library.vectors(check_label(model, "model"))
        cosines = vectors.cosines(vector)
        close, similar = vectors.names(cosines, 0.4, 10), vectors.similarity(cosines)

    named = library.facts.named_in(question)
    if space.catalog.prelude.source:
        named += [other for name in named for (other,) in rows(space, "_joined(X, Y)", {"X": name}, 10)]
    ranked = library.facts.rank(question, now if at is None else at, 30 + room // 25, named, close)
    warnings: list[str] = []
    if at is not None:
        ranked = _as_of(space, library, ranked, named, at, warnings)
    facts = list(_recalled(space, ranked, now if at is None else at, at is None))
    facts = list(compress(facts, within(np.array([len(fact.line) for fact, _ in facts], int), room)))
    cited = _cited(space, [(fact, score / ranked[0].score) for fact, score in facts[:_CITED_FACTS] if fact.holds])
    episodes = library.episodes.rank(question, at, room, similar, cited)
    news = [] if since is None else _news(space, library, since, room)
    passages = list(_passages(library, episodes, question, room))
    return Hits(space.transactions.epoch, [fact for fact, _ in facts], news, passages, warnings)


def _show(space: Space, relation: str, row: Row, confidence: float) -> str:
    if relation == TRIPLE and space.catalog.prelude.source:
        line = lines.show(row[0], show_value(row[1]), row[2], float(f"{confidence:.3g}"))
        return line if line[0].isalnum() or line[0] == '"' else f"- {line}"
    return f"{relation}({', '.join(map(show_value, row))})" + (f" [{confidence:.3g}]" if confidence < 1 else "")


def _recalled(space: Space, ranked: Iterable[Ranked], at: int, present: bool) -> Iterator[tuple[Recalled, float]]:
    older = Counter[Row]()
    for relation, row, spells, score in ranked:
        start, stop, _ = spell = max((each for each in spells if each[0] <= at), default=min(spells))
        mark = ""
        if at < start:
            if not present:
                continue
            mark = f" (not yet: from {show_date(start)})"
        elif stop <= at:
            older[row[:2]] += 1
            if older[row[:2]] > _OLDER_VALUES:
                continue
            bind = {"S": row[0], "R": row[1], "From": stop}
            successors = rows(space, "edge(S, R, O, From, _, _), exclusive(R)", bind, 1)
            mark = f"superseded by {lines.show_name(successors[0][0])}" if successors else "ended"
            mark = f" ({mark} on {show_date(stop)})"
        yield Recalled(relation, row, spells[spell], not mark, _show(space, relation, row, spells[spell]) + mark), score


def _as_of(
    space: Space, library: Library, ranked: list[Ranked], named: Sequence[Value], at: int, warnings: list[str]
) -> list[Ranked]:
    """The index has today's derived facts. Keep those that held then, and add those of the named entities."""
    timed = space.catalog.program.dependents(["now"])
    arities = {name: arity for name, arity in space.relations().items() if library.is_searched(name)}
    found = {
        (each.relation, each.row): each for each in ranked if each.relation not in timed or each.relation == TRIPLE
    }

    def ask(name: str, given: dict[int, Value], score: float) -> None:
        goal = f"{name}({', '.join(f'X{column}' for column in range(arities[name]))})"
        reading = space.query(goal, {f"X{column}": value for column, value in given.items()}, Viewpoint(at))
        warnings.extend(each for each in reading.warnings if each not in warnings)
        for rest, confidence in zip(reading.rows.rows(0, 100), reading.rows.confidences(0, 100), strict=True):
            free = iter(rest)
            row = tuple(given[column] if column in given else next(free) for column in range(arities[name]))
            found.setdefault((name, row), Ranked(name, row, {ALWAYS: confidence}, score))

    for each in ranked:
        if each.relation in arities and (each.relation in timed or not warnings):
            ask(each.relation, dict(enumerate(each.row)), each.score)
    for name in sorted(timed.intersection(arities)):
        for column, value in ((column, value) for value in named[:3] for column in range(arities[name])):
            with suppress(LimitError):
                ask(name, {column: value}, 1.5)
    return sorted(found.values(), key=lambda each: -each.score)


def _cited(space: Space, facts: Iterable[tuple[Recalled, float]]) -> dict[str, float]:
    """For each of these triples, an episode that said so."""
    cited: dict[str, float] = {}
    goal = f"observation(S, R, O, _, 0, _, Episode, _, {FOREVER})"
    for fact, score in facts:
        if fact.relation == TRIPLE and space.catalog.prelude.source:
            for (episode,) in rows(space, goal, dict(zip("SRO", fact.row, strict=True)), 1):
                cited.setdefault(episode, score)
    return cited


def _news(space: Space, library: Library, since: Any, room: int) -> list[str]:
    """The net changes after an epoch, latest first, as a subscriber would learn of them."""
    if type(since) is not int or since < 0:
        raise UsageError(f"`since` is {reprlib.repr(since)}", "pass an epoch")
    arities = space.relations().items()
    watched = [(name, arity) for name, arity in arities if library.is_searched(name) or name == TRIPLE]
    goals = [f"{name}({', '.join(f'X{column}' for column in range(arity))})" for name, arity in watched]
    if not goals:
        return []
    net: dict[tuple[str, Row], tuple[int, float]] = {}
    feed = space.subscriptions.open(goals, None, since, list)
    try:
        while entry := space.subscriptions.take(feed):
            for kind, goal, changed in entry.parts:
                if changed is None or kind == CLEARED:
                    return ["(what changed since then is no longer known)"]
                for row, confidence in zip(
                    changed.rows(0, changed.count), changed.confidences(0, changed.count), strict=True
                ):
                    if not net.pop((watched[goal][0], row), None):
                        net[watched[goal][0], row] = kind, confidence
    finally:
        space.subscriptions.close(feed)
    latest = list(net.items())[: -room // 10 : -1]
    return [("new: " if kind == ADDED else "no longer: ") + _show(space, *fact, conf) for fact, (kind, conf) in latest]


def _passages(library: Library, episodes: Iterable[Episode], question: str, room: int) -> Iterator[Passage]:
    size = excerpts = 0
    for episode in episodes:
        length = len(episode.text)
        excerpt = None
        if length > min(_SHORT, room // 2) and excerpts < _EXCERPTS and size < room:
            excerpt, excerpts = _excerpt(library, episode.text, question, min(room // 4, 1500)), excerpts + 1
        size += length * (length <= room)
        if episode.text.strip() and (excerpt or length <= room):
            text, note = episode.text if length <= room else None, _note(library, episode.id)
            yield Passage(episode.id, episode.at, episode.thread, episode.speaker, text, excerpt, note)


def _excerpt(library: Library, text: str, question: str, length: int) -> str:
    """From the sentence that has most of the question's terms."""
    asked = set(library.analyzer.terms(question))
    sentence = max(
        _SENTENCE.finditer(text),
        key=lambda each: len(asked.intersection(library.analyzer.terms(each[0]))),
        default=None,
    )
    start = sentence.start() if sentence else 0
    return "…" * (start > 0) + text[start : start + length].strip() + "…" * (start + length < len(text))


def _note(library: Library, episode: str) -> str:
    """What a reader of an episode would wrongly take for true."""
    if episode not in library.corrections:
        return ""
    said = +library.corrections[episode]
    notes = [f"{'ended' if each.withdrawn == FOREVER else 'withdrawn'}: {lines.show(*each.triple)}" for each in said]
    return (
        "; ".join(notes) if len(notes) <= _CORRECTIONS else f"{len(notes)} of these statements are ends, or withdrawn"
    )
