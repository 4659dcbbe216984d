"""What the operations of the memory return. docs/memory.md, proofs.md and recall.md describe the fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lemmalog.results import Added, Answer, Fault, Retracted
from lemmalog.values import Row, Triple, Value, show_value


@dataclass(slots=True)
class Dropped:
    """A line that states nothing."""

    line: int
    text: str
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}: {show_value(self.text)}"


@dataclass(slots=True)
class Suggestion:
    """A new name that differs from a known one only in case, accents or separators, or two that mean much the same."""

    name: str
    known: str
    similarity: float = 1.0

    def __str__(self) -> str:
        return f"if they are the same, observe: {show_value(self.name)} --alias_of--> {show_value(self.known)}"


@dataclass(slots=True)
class Escalation:
    """Values that hold at once, though the relation may allow only one. With an `episode`, the first came from that."""

    subject: Value
    relation: str
    values: list[Value]
    episode: str | None = None

    def __str__(self) -> str:
        first, *others = map(show_value, self.values)
        source = f" asserted in {self.episode}" if self.episode else ""
        rivals = (
            f"{self.relation} also open ({', '.join(others)})" if others else "others have it as their canonical name"
        )
        return f"conflict: {show_value(self.subject)} --{self.relation}--> {first}{source}, but {rivals}"


@dataclass(slots=True)
class Changes:
    """The facts that a transaction added and retracted, derived ones too, and how many more there were."""

    added: list[Added] = field(default_factory=list)
    retracted: list[Retracted] = field(default_factory=list)
    omitted: int = 0


@dataclass(slots=True)
class Observed:
    epoch: int
    episode: str
    added: int
    updated: int
    noop: int
    superseded: list[Triple] = field(default_factory=list)
    escalations: list[Escalation] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)
    faults: Sequence[Fault] = ()
    warnings: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Remembered:
    epoch: int
    episode: str


@dataclass(slots=True)
class Extraction:
    """What an extractor found: tuples as for `observe`, and the lines that it could not use."""

    statements: list[Sequence[Value]]
    dropped: list[Dropped] = field(default_factory=list)


@dataclass(slots=True)
class Ending:
    epoch: int
    episode: str
    ended: int
    missing: list[Triple] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    faults: Sequence[Fault] = ()


@dataclass(slots=True)
class Retraction:
    epoch: int
    retracted: int
    returned: list[Triple] = field(default_factory=list)
    missing: list[Triple] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)
    faults: Sequence[Fault] = ()


@dataclass(slots=True)
class Mention:
    """A clause that still names what was forgotten."""

    batch: str
    text: str


@dataclass(slots=True)
class Erasure:
    epoch: int
    preview: bool = True
    erased: int = 0
    facts: list[str] = field(default_factory=list)
    episodes: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    passages: list[str] = field(default_factory=list)
    returned: list[Triple] = field(default_factory=list)
    rules: list[Mention] = field(default_factory=list)
    related: list[Value] = field(default_factory=list)
    spoken: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Entry:
    """One observation in the history of an entity."""

    subject: Value
    relation: str
    object: Value
    status: str
    ends: bool
    at: int
    until: int | None
    confidence: float
    episode: str
    agent: str
    recorded: int
    withdrawn: int | None


class Supposition(Answer):
    """The answer that a goal would have."""

    __slots__ = ("changes", "dropped", "gained", "lost")
    gained: list[Row]
    lost: list[Row]
    changes: Changes
    dropped: list[Dropped]
