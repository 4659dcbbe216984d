"""What every reader is told, yields and reports. The wire specification defines the parts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from lemmalog.errors import UsageError
from lemmalog.limits import MAX_TEXT
from lemmalog.memory.lines import Statement
from lemmalog.tabular.columns import Column
from lemmalog.tabular.files import Headers
from lemmalog.values import Row

Part = tuple[Any, ...]
Known = tuple[str, Sequence[Column] | None]
"""The relation that a file's rows are of, and its columns if the space knows them."""

RUN = 500
"""The rows in one part."""
_EPISODE_LINES = 100


class Input(NamedTuple):
    """A regular file, which may be a copy of a pipe, and what to call it."""

    path: Path
    name: str
    format: str
    is_piped: bool = False

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"


@dataclass(frozen=True)
class Options:
    relation: str | None = None
    observations: bool = False
    headers: Headers = field(default_factory=Headers)
    verbatim: bool = False
    source: str | None = None
    confidence: float | None = None
    ts: int | None = None
    time_format: str | None = None
    ignored: Sequence[str] = ()
    skip_bad_lines: bool = False


@dataclass
class Report:
    """What an import wrote. Its counts are of what the files held, of which the space may have had some."""

    epoch: int = 0
    facts: Counter[str] = field(default_factory=Counter)
    observations: int = 0
    episodes: int = 0
    batches: int = 0
    notes: list[str] = field(default_factory=list)
    repairs: list[dict[str, Any]] = field(default_factory=list)
    """Each with a `line`, a `kind` and a `detail`."""
    differences: list[dict[str, Any]] = field(default_factory=list)
    """Each with a `fact`, whether it is `current` here unlike in the snapshot, and the `reason`."""
    faults: list[str] = field(default_factory=list)

    def count(self, parts: Iterable[Part], with_memory: bool) -> Iterator[Part]:
        """Pass the parts on. `with_memory`, they have rows of the relations that the memory keeps for itself."""
        for part in parts:
            match part:
                case ("batch", *_):
                    self.batches += 1
                case ("episode", *_, said):
                    self.episodes += 1
                    self.observations += len(said)
                case ("facts", _, relation, rows, *_) if with_memory and _is_own(relation):
                    self.observations += len(rows) * (relation == "observation")
                    self.episodes += len(rows) * (relation == "episode")
                case ("facts", _, relation, rows, *_):
                    self.facts[relation] += len(rows)
            yield part


def _is_own(relation: str) -> bool:
    from lemmalog.memory.builtin import prelude  # which loads the engine, and plain imports do without

    return relation in prelude().sealed


class Said(NamedTuple):
    """An observation, and its line in an episode."""

    line: int
    statement: Statement
    text: str
    at: int | None
    ends: bool = False


def facts_part(place: str, relation: str, rows: list[Row], options: Options) -> Part:
    return "facts", place, relation, rows, options.source, options.confidence or 1.0


def by_position(file: Input) -> UsageError:
    return UsageError(f"{file.name}: these rows are read by position", "leave out --ignore, and delete the column")


def episodes(file: Input, observations: Iterable[Said]) -> Iterator[Part]:
    """Neighbours of one time share an episode, which stays short enough to be quoted in a context."""
    for (at, ends), group in groupby(observations, lambda said: (said.at, said.ends)):
        while chunk := list(islice(group, _EPISODE_LINES)):
            whole = sum(len(said.text) + 1 for said in chunk) <= MAX_TEXT
            for own in [chunk] if whole else [[said] for said in chunk]:
                text = "\n".join([said.text for said in own])
                yield "episode", file.place(own[0].line), text, at, ends, [tuple(said.statement) for said in own]
