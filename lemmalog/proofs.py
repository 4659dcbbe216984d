"""Proofs and failed attempts, as data and as text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from lemmalog.errors import brief
from lemmalog.times import show_time
from lemmalog.values import Row, Value, show_value, spell

_DEEPEST_INDENT = 40
_MEMBERS_SHOWN, _SOURCES_SHOWN = 20, 5


def show_fact(relation: str, row: Iterable[Value | None]) -> str:
    return f"{relation}({', '.join('_' if value is None else spell(value) for value in row)})"


@dataclass(slots=True)
class Source:
    """Who asserted a fact: an agent, a batch, or an episode, which also has the `agent` that wrote it."""

    name: str
    confidence: float
    agent: str | None = None

    def __str__(self) -> str:
        return show_value(self.name) + ("" if self.agent is None else f" by {show_value(self.agent)}")


@dataclass(slots=True, eq=False, repr=False)
class Proof:
    """`kind` is "asserted", "rule", "aggregate", "absent" or "clock". A fact that is used twice has one object."""

    relation: str
    row: tuple[Value | None, ...]
    confidence: float
    kind: str
    rule: str | None = None
    label: str | None = None
    premises: list[Proof] = field(default_factory=list)
    members: list[list[Proof]] = field(default_factory=list)
    omitted: int = 0
    sources: list[Source] = field(default_factory=list)
    warnings: Sequence[str] = ()

    def steps(self) -> list[Proof]:
        """This step and all beneath it, each once."""
        found, seen = [self], {self}
        for step in found:
            for below in (*step.premises, *(each for member in step.members for each in member)):
                if below not in seen:
                    seen.add(below)
                    found.append(below)
        return found

    def __repr__(self) -> str:
        return f"<Proof of {show_fact(self.relation, self.row)}>"

    def __str__(self) -> str:
        lines, shown = [], set()
        pending: list[tuple[int, Proof | str]] = [(0, self)]
        while pending:
            depth, step = pending.pop()
            observed = None if isinstance(step, str) else step._as_observed()
            text = step if isinstance(step, str) else observed or step._line(step in shown)
            lines.append("  " * min(depth, _DEEPEST_INDENT) + (f"[{depth}] " if depth > _DEEPEST_INDENT else "") + text)
            if isinstance(step, Proof) and step not in shown and not observed:
                shown.add(step)
                pending += reversed(list(step._below(depth + 1)))
        return "\n".join([*lines, *self.warnings])

    def _as_observed(self) -> str | None:
        """One line for an observed triple, in place of the timeline's steps, which are alike for all."""
        edge = self.premises[0] if self.relation == "current" and self.label == "valid_now" and self.premises else None
        if not edge or edge.label not in ("adding", "replacing") or len(edge.row) != 6 or type(edge.row[3]) is not int:
            return None
        said = (
            step for member in edge.members for step in member if step.row[:3] == self.row and step.row[4:5] == (0,)
        )
        sources = list(dict.fromkeys(str(source) for step in said for source in step.sources))
        more = len(sources[_SOURCES_SHOWN:]) + edge.omitted
        origin = ", ".join(sources[:_SOURCES_SHOWN]) + f" and {more:,} more" * bool(more)
        return self._with(f"since {show_time(edge.row[3])}, from {origin}") if sources else None

    def _line(self, repeated: bool) -> str:
        if self.kind in ("absent", "clock"):
            return "!" * (self.kind == "absent") + show_fact(self.relation, self.row)
        if self.kind == "asserted":
            return self._with(f"from {', '.join(map(str, self.sources))}")
        return self._with("shown above" if repeated else f"via {self.label or brief(self.rule or '')}")

    def _with(self, grounds: str) -> str:
        return f"{show_fact(self.relation, self.row)}  [{self.confidence:.6g}]  {grounds}"

    def _below(self, depth: int) -> Iterator[tuple[int, Proof | str]]:
        yield from ((depth, premise) for premise in self.premises)
        total = len(self.members) + self.omitted
        for number, member in enumerate(self.members[:_MEMBERS_SHOWN], 1):
            if titled := total > 1 and len(member) != 1:
                yield depth, f"member {number} of {total:,}:"
            yield from ((depth + titled, premise) for premise in member)
        if total > _MEMBERS_SHOWN:
            yield depth, f"and {total - _MEMBERS_SHOWN:,} more members"


@dataclass(slots=True)
class Attempt:
    """The literals of a rule that could be met together, one that then `failed`, and any others that are `unmet`."""

    rule: str
    label: str | None
    held: list[str]
    failed: str
    reason: str
    unmet: list[str]
    bindings: dict[str, Value]

    def __str__(self) -> str:
        lines = [f"holds: {literal}" for literal in self.held]
        lines += [f"fails: {self.failed}: {self.reason}", *(f"also unmet: {literal}" for literal in self.unmet)]
        return "\n  ".join([brief(self.rule), *lines])


@dataclass(slots=True)
class Absence:
    """Why a fact does not hold: an attempt for each rule, closest first. An observable triple also has a `reason`."""

    relation: str
    row: Row
    holds: bool
    attempts: list[Attempt]
    warnings: Sequence[str]
    reason: str | None = None

    def __str__(self) -> str:
        if self.reason:  # in place of the timeline's rule, which is alike for all
            return "\n".join([f"{show_fact(self.relation, self.row)} does not hold: {self.reason}", *self.warnings])
        rules = "no rule derives it:" if self.attempts else "it has no rules"
        verdict = "holds" if self.holds else f"does not hold: nobody asserted it, and {rules}"
        return "\n".join([f"{show_fact(self.relation, self.row)} {verdict}", *map(str, self.attempts), *self.warnings])
