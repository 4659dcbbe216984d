"""What a transaction changed, as a witness of it sees that."""

from collections.abc import Iterable, Sequence
from typing import Any

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.lowering import is_helper
from lemmalog.reports import Changes
from lemmalog.results import Added, Retracted
from lemmalog.space.space import Space

MAX_CHANGES = 10_000


class Effects:
    """Keeps all changes of the `watched` relations and, if it is `listing`, some of every relation that users know."""

    def __init__(self, space: Space, watched: Iterable[str] = (), listing: bool = False) -> None:
        self._space, self._watched, self._listing = space, watched, listing
        self([])

    def __call__(self, changed: list[Arrangement]) -> None:
        self.lost: dict[str, Sequence[Any]] = dict.fromkeys(self._watched, ())
        self.gained = self.lost.copy()
        self.changes = Changes([], [], 0)
        sealed = self._space.catalog.prelude.sealed
        for table in changed:
            name = table.relation.name
            listed = self._listing and not (is_helper(table.relation) or name in sealed)
            if not (listed or name in self.lost):
                continue
            lost, gained = self._space.graph.delta(table)
            if name in self.lost:
                self.lost[name], self.gained[name] = lost.rows(0, lost.count), gained.rows(0, gained.count)
            if listed:
                self.changes.retracted += [Retracted(name, *each) for each in self._take(lost, self.changes.retracted)]
                self.changes.added += [Added(name, *each) for each in self._take(gained, self.changes.added)]

    def new(self, name: str) -> list[Any]:
        """The rows of a watched relation that were not there before, at any confidence."""
        gained = self.gained.get(name)
        return sorted(set(gained).difference(self.lost[name]), key=str) if gained else []

    def _take(self, rows: Any, taken: list[Any]) -> Iterable[Any]:
        count = min(rows.count, MAX_CHANGES - len(taken))
        self.changes.omitted += rows.count - count
        return zip(rows.rows(0, count), rows.confidences(0, count), strict=True)
