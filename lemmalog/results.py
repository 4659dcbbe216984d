"""What the operations return. The embedded, blocking and asyncio interfaces share these types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from itertools import repeat
from operator import itemgetter
from typing import Any

from lemmalog.errors import UsageError
from lemmalog.values import Row, Value, spell


@dataclass(slots=True)
class Fault:
    """A derivation that is absent because its arithmetic or a comparison has no result."""

    rule: str
    cause: str
    sample: dict[str, Value]

    def __str__(self) -> str:
        sample = ", ".join(f"{name} = {spell(value)}" for name, value in self.sample.items())
        return f"{self.cause} in `{self.rule}`" + (f", where {sample}" if sample else "")


@dataclass(slots=True)
class Commit:
    """A transaction that took effect."""

    epoch: int
    faults: Sequence[Fault] = ()


@dataclass(slots=True)
class Batch:
    """Rules and facts that were installed together, and leave together."""

    id: str
    text: str
    epoch: int
    warnings: Sequence[str] = ()
    faults: Sequence[Fault] = ()
    lazy: bool = False
    derived: int = 0
    """The number of rows that installing it added to the space, net."""


class Answer(list[Row]):
    """The distinct rows that satisfy a goal at one epoch, in no particular order."""

    __slots__ = ("columns", "confidences", "epoch", "faults", "warnings")
    columns: tuple[str, ...]
    confidences: list[float]
    epoch: int
    faults: Sequence[Fault]
    warnings: Sequence[str]

    def to_pandas(self, confidence: str | None = None) -> Any:
        """A DataFrame with a column for each variable, and one for the confidences if `confidence` names it."""
        pandas = _library("pandas")
        columns = {
            name: pandas.Series(values, dtype=object if _is_mixed(values) else None)
            for name, values in self._by_column(confidence).items()
        }
        return pandas.DataFrame(columns, index=pandas.RangeIndex(len(self)))

    def to_polars(self, confidence: str | None = None) -> Any:
        """The same for Polars. A column that mixes text with numbers has the type `Object`."""
        polars = _library("polars")
        columns = [
            polars.Series(name, values, dtype=polars.Object if _is_mixed(values) else None, strict=False)
            for name, values in self._by_column(confidence).items()
        ]
        return polars.DataFrame(columns) if columns else polars.DataFrame(height=len(self))

    def _by_column(self, confidence: str | None) -> dict[str, Sequence[Value]]:
        if confidence in self.columns:
            raise UsageError(f"the answer has a column `{confidence}` already", "give the confidences another name")
        columns: dict[str, Sequence[Value]] = {
            name: list(map(itemgetter(at), self)) for at, name in enumerate(self.columns)
        }
        return columns if confidence is None else columns | {confidence: self.confidences}


def _is_mixed(values: Sequence[Value]) -> bool:
    """Whether any one type would change some of these values."""
    kinds = set(map(type, values))
    return len(kinds) > 1 and (str in kinds or any(type(value) is int and abs(value) > 2**53 for value in values))


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise UsageError(f"{name} is not installed", f"run `pip install {name}`") from None


def answer(
    rows: list[Row],
    confidences: list[float],
    columns: tuple[str, ...],
    epoch: int,
    warnings: Sequence[str],
    faults: Sequence[Fault],
) -> Answer:
    result = Answer(rows)
    result.confidences, result.columns, result.epoch = confidences, columns, epoch
    result.warnings, result.faults = warnings, faults
    return result


@dataclass(slots=True, unsafe_hash=True)
class _RowEvent:
    relation: str
    row: Row
    confidence: float = 1.0
    goal: str = field(default="", compare=False, repr=False)


class Added(_RowEvent):
    """The row now answers the goal."""

    __slots__ = ()


class Retracted(_RowEvent):
    """The row no longer answers the goal with this confidence."""

    __slots__ = ()


@dataclass(slots=True, unsafe_hash=True)
class Cleared:
    """Forget every row of the goal."""

    relation: str
    goal: str = field(default="", compare=False, repr=False)


Event = Added | Retracted | Cleared

# The kinds of event, in the order that they have within an update.
CLEARED, RETRACTED, ADDED = range(3)


def events(
    kind: int, relation: str | None, goal: str, rows: Iterable[Row], confidences: Iterable[float]
) -> Iterable[Event]:
    """A run of events for one goal. `relation` is None unless the goal is a single atom."""
    if kind == CLEARED:
        return [Cleared(relation or goal, goal)]
    return map(Added if kind == ADDED else Retracted, repeat(relation or goal), rows, confidences, repeat(goal))


@dataclass(slots=True)
class Update:
    """Everything that one epoch changed for a subscription, or a snapshot at that epoch."""

    epoch: int
    events: list[Event]


@dataclass(slots=True)
class Operator:
    """A node of the operator graph. Its counts and time are totals since its rule was installed."""

    kind: str
    label: str
    rows_in: int
    rows_out: int
    seconds: float
    inputs: Sequence["Operator"] = ()

    def lines(self, indent: str = "") -> list[str]:
        figures = f"[{self.rows_in:,} in, {self.rows_out:,} out, {self.seconds * 1e3:.3f} ms]"
        below = [line for operator in self.inputs for line in operator.lines(indent + "  ")]
        return [f"{indent}{self.kind} {self.label}  {figures}", *below]


@dataclass(slots=True)
class Arrangement:
    """A stored relation, and the sets of columns that it is indexed by."""

    relation: str
    rows: int
    bytes: int
    indexes: Sequence[Sequence[int]]


@dataclass(slots=True)
class Explanation:
    """The operator graph of a space, in order of evaluation."""

    operators: Sequence[Operator]
    arrangements: Sequence[Arrangement]

    def __str__(self) -> str:
        lines = [line for operator in self.operators for line in operator.lines()]
        for stored in self.arrangements:
            indexes = "".join(f", by {list(columns)}" for columns in stored.indexes)
            lines.append(f"Arrangement {stored.relation}  [{stored.rows:,} rows, {stored.bytes:,} bytes{indexes}]")
        return "\n".join(lines)
