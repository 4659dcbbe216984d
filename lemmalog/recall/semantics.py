"""The space's side of embedding: which texts lack a vector, storing vectors, and comparing names by them."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from lemmalog.errors import DataError, LimitError
from lemmalog.memory.drafts import require_prelude, rows
from lemmalog.recall.arguments import check_integer
from lemmalog.recall.hits import Unembedded
from lemmalog.recall.library import library_of
from lemmalog.recall.vectors import unpack
from lemmalog.reports import Suggestion
from lemmalog.results import Commit
from lemmalog.space.space import Edit, Space
from lemmalog.values import check_label

_BATCH = 256
_MOST_COMPARED = 50_000
_MOST_SUGGESTIONS = 1000
_NAMING = "current(X, _, _)", "current(_, _, X)"


def unembedded(space: Space, model: str, question: str) -> Unembedded:
    require_prelude(space)
    library = library_of(space)
    texts = list(islice(library.vectors(check_label(model, "model")).missing, _BATCH))
    return Unembedded(texts, library.episodes.in_first_person(check_label(question, "query")))


def store_vectors(space: Space, model: str, vectors: dict[str, Any]) -> Commit:
    """A text that has one by now, or has been erased, is left out."""
    require_prelude(space)
    space.commit()
    space.clock.tick_to_write()
    known = library_of(space).vectors(model := check_label(model, "model"))
    if len({len(unpack(data)) for data in vectors.values()}) > 1:
        raise DataError("the vectors differ in length", "check the embedder")
    for data in islice(vectors.values(), 1):
        known.check(unpack(data))
    changes = [("_vector", (model, text, data), 1) for text, data in vectors.items() if text in known.missing]
    return space.edit([Edit(changes, "")], list)


def similar(space: Space, model: str, vector: str, least: float, most: int) -> dict[str, float]:
    require_prelude(space)
    most = check_integer(most, "most", 1)
    space.clock.tick()
    vectors = library_of(space).vectors(check_label(model, "model"))
    close = vectors.names(vectors.cosines(vector), least, 2 * most + 20)
    return dict(islice(((name, cosine) for name, cosine in close.items() if _is_current(space, name)), most))


def mention(space: Space, agent: str, session: Any, entities: dict[str, Any]) -> Commit:
    space.clock.tick_to_write()
    old = [("mentions", (session, entity), -1) for (entity,) in rows(space, "mentions(S, E)", {"S": session})]
    new = [("mentions", (session, entity), 1, cosine) for entity, cosine in entities.items()]
    return space.apply(old + new, None, check_label(agent, "agent"))


def suggest_aliases(space: Space, model: str, least: float) -> list[Suggestion]:
    """The shorter name is taken for the alias. Names that differ in their digits are different things."""
    require_prelude(space)
    space.clock.tick()
    found = {name for goal in _NAMING for (name,) in rows(space, goal)}
    names = sorted((name for name in found if isinstance(name, str)), key=lambda name: (len(name), name))
    if len(names) > _MOST_COMPARED:
        raise LimitError(f"there are more than {_MOST_COMPARED:,} names to compare", "ask `similar` for single names")
    matrix = library_of(space).vectors(check_label(model, "model")).of_names(names)
    numbers: dict[str, int] = {}
    digits = np.array([numbers.setdefault("".join(filter(str.isdigit, name)), len(numbers)) for name in names])
    pairs: list[tuple[float, str, str]] = []
    for start in range(0, len(names), _BATCH):
        cosines = matrix[start : start + _BATCH] @ matrix[start:].T
        alike = np.triu((cosines >= least) & (digits[start : start + _BATCH, None] == digits[start:]), 1)
        close: Sequence[Any] = np.argwhere(alike)[np.argsort(-cosines[alike])[:_MOST_SUGGESTIONS]].tolist()
        pairs += [(float(cosines[row, column]), names[start + row], names[start + column]) for row, column in close]
    new = (
        pair for pair in sorted(pairs, reverse=True) if not rows(space, "_joined(X, Y)", {"X": pair[1], "Y": pair[2]})
    )
    return [
        Suggestion(name, known, min(round(cosine, 3), 1.0)) for cosine, name, known in islice(new, _MOST_SUGGESTIONS)
    ]


def _is_current(space: Space, name: str) -> bool:
    return any(rows(space, goal, {"X": name}, 1) for goal in _NAMING)
