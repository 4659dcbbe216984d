"""The space's side of `context`: finds the facts, the changes and the episodes that bear on a question."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

import numpy as np

from lemmalog.errors import LimitError, UsageError
from lemmalog.limits import FOREVER, MAX_BUDGET
from lemmalog.memory.drafts import rows
from lemmalog.recall import past
from lemmalog.recall.corpus import within
from lemmalog.recall.facts import TRIPLE, Ranked, spell_at
from lemmalog.recall.hits import Hits, Recalled
from lemmalog.recall.layout import WIDEST_TOKEN
from lemmalog.recall.library import Library, library_of
from lemmalog.recall.news import news_since
from lemmalog.recall.passages import passages
from lemmalog.recall.wording import fact_line, standing
from lemmalog.space.space import Space
from lemmalog.times import check_time
from lemmalog.values import check_label

_OLDER_VALUES, _CITED_FACTS = 3, 10


def search(space: Space, query: object, room: int, since: Any, valid_at: object, model: Any, vector: Any) -> Hits:
    """`room` is the most characters that the text could have. `vector` is the query's, by the embedder `model`."""
    question, until = check_label(query, "query"), check_time(valid_at, "valid_at")
    if not 0 < room <= MAX_BUDGET * WIDEST_TOKEN:
        raise UsageError(
            f"there is room for {room} characters", "pass a positive number, for a budget within the limit"
        )
    now = space.clock.read()
    at = now if until is None else until
    space.check_readable(["edge"] if space.catalog.prelude.source else [])
    library = library_of(space)
    close, similar = {}, None
    if vector is not None:
        vectors = library.vectors(check_label(model, "model"))
        cosines = vectors.cosines(vector)
        close, similar = vectors.names(cosines, 0.4, 10), vectors.similarity(cosines)

    named, aliases = library.facts.named_in(question), []
    if space.catalog.prelude.source:
        others = (other for name in named for (other,) in rows(space, "_joined(X, Y)", {"X": name}, 10))
        aliases = [other for other in dict.fromkeys(others) if other not in named]
    timed, size = [] if until is None else past.timed_relations(space, library), 30 + room // 25
    ranked, boosts = library.facts.rank(question, at, size, [*named, *aliases], close, timed)
    warnings = list(_suspended(space, library))
    if timed:
        ranked += past.rank(space, library, timed, question, boosts, at, size, warnings)
        ranked.sort(key=lambda each: -each.score)
    facts = list(_recalled(space, library, ranked, at, until is None))
    facts = list(compress(facts, within(np.array([len(fact.line) for fact, _ in facts], int), room)))
    if until is not None:
        warnings += past.timeless(space, {fact.relation for fact, _ in facts}, at)

    cited = _cited(space, [(fact, score / ranked[0].score) for fact, score in facts[:_CITED_FACTS] if fact.holds])
    topic = library.episodes.topic(question, aliases)
    episodes = library.episodes.rank(question, topic, until, room, similar, cited)
    news, unlisted = ([], 0) if since is None else news_since(space, library, since, room)
    quoted = list(passages(space, library, episodes, topic.weights, at, room))
    return Hits(space.transactions.epoch, [fact for fact, _ in facts], news, unlisted, quoted, warnings)


def _suspended(space: Space, library: Library) -> Iterator[str]:
    for name in filter(library.is_own, sorted(space.unstored())) if space.suspended() else ():
        try:
            space.check_readable([name])
        except LimitError as error:
            yield past.left_out(name, error)


def _recalled(
    space: Space, library: Library, ranked: Iterable[Ranked], at: int, present: bool
) -> Iterator[tuple[Recalled, float]]:
    older = Counter[object]()
    for relation, row, indexed, score in ranked:
        if not (spells := library.settled(relation, row, indexed)):
            continue
        start, stop, _ = spell = spell_at(spells, at)
        if stop <= at:
            older[row[:2]] += 1
        if (at < start and not present) or (stop <= at and older[row[:2]] > _OLDER_VALUES):
            continue
        line, mark = fact_line(space, relation, row, spells[spell]), standing(space, row, spell, at)
        yield Recalled(relation, row, spells[spell], not mark, f"{line} ({mark})" if mark else line), score


def _cited(space: Space, facts: Iterable[tuple[Recalled, float]]) -> dict[str, float]:
    """For each of these triples, an episode that said so."""
    cited: dict[str, float] = {}
    goal = f"observation(S, R, O, _, 0, _, Episode, _, {FOREVER})"
    for fact, score in facts:
        if fact.relation == TRIPLE and space.catalog.prelude.source:
            for (episode,) in rows(space, goal, dict(zip("SRO", fact.row, strict=True)), 1):
                cited.setdefault(episode, score)
    return cited
