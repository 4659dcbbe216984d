"""What a search finds, on its way to being laid out, and what `context` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lemmalog.values import Row


@dataclass(slots=True)
class Recalled:
    """A fact, and its line of the text. A triple has the relation `current`, even if it no longer `holds`."""

    relation: str
    row: Row
    confidence: float
    holds: bool
    line: str


class Passage(NamedTuple):
    """An episode. `text` is None if it cannot fit, and a long one may have an `excerpt`."""

    episode: str
    at: int
    thread: str
    speaker: str
    text: str | None
    excerpt: str | None
    note: str


@dataclass(slots=True)
class Hits:
    """Each list is best first."""

    epoch: int
    facts: list[Recalled]
    news: list[str]
    passages: list[Passage]
    warnings: Sequence[str]


@dataclass(slots=True)
class Context:
    text: str
    episodes: list[str]
    facts: list[Recalled]
    tokens: int
    epoch: int
    warnings: Sequence[str]

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class Unembedded:
    """Texts that lack a vector, and the question in the form to embed."""

    texts: list[str]
    question: str
