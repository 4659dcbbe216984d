"""What a search finds, on its way to being laid out, and what `context` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lemmalog.values import Row

Span = tuple[int, int]
Note = tuple[str, int, int]
"""Why a statement is not true, and the start and the stop of the characters that make it."""


@dataclass(slots=True)
class Recalled:
    """A fact, and its line of the text. A triple has the relation `current`, even if it no longer `holds`."""

    relation: str
    row: Row
    confidence: float
    holds: bool
    line: str


class Passage(NamedTuple):
    """An episode, or as much of a long one as could be shown. One that has a `match` may be shown in part."""

    episode: str
    at: int
    thread: str
    speaker: str
    text: str
    cut: tuple[bool, bool]
    """Whether the episode has more before `text`, and after it."""
    match: Span | None
    notes: Sequence[Note]


@dataclass(slots=True)
class Hits:
    """Each list is best first."""

    epoch: int
    facts: list[Recalled]
    news: list[str]
    more_news: int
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
