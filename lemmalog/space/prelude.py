"""The built-in rules of a space, and what they mean for its names."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lemmalog.language.syntax import Rule
from lemmalog.space.sources import Source

KNOWN_AT = "_known_at"
STORED = "stored "


@dataclass(frozen=True)
class Prelude:
    """The default is that of a bare space."""

    source: Source | None = None
    inlined: Mapping[str, Rule] = field(default_factory=dict)
    past: Mapping[str, list[Rule]] = field(default_factory=dict)
    """For each relation that keeps its history, the rules for what it held at the time in the relation `KNOWN_AT`.

    They read what it holds today under its name with `STORED` in front.
    """
    arities: Mapping[str, int] = field(default_factory=dict)
    """Of every built-in relation. None of these can be given more rules."""
    sealed: frozenset[str] = frozenset()
    """The relations that users cannot give facts either."""
    settings: frozenset[str] = frozenset()
    """The relations whose facts count as rules: they are no evidence, and need no history."""

    def is_private(self, name: str) -> bool:
        """Whether a relation is one that the prelude keeps for its own use."""
        return name[0] == "_" and name in self.arities

    def is_counted(self, name: str) -> bool:
        """Whether the rows of a relation count as facts."""
        return name not in self.sealed or name == "observation"


BARE = Prelude()
