"""The answer to a goal, a window at a time. Nothing is kept between requests."""

from collections.abc import Sequence
from typing import Any

from lemmalog import texts
from lemmalog.client.blocking import Client
from lemmalog.errors import LimitError
from lemmalog.language.parser import parse_goal
from lemmalog.language.syntax import Variable
from lemmalog.ui.spelling import read_count, read_times, write_row
from lemmalog.values import Row

MOST_ROWS = 1_000_000
_WINDOW = 1000


def query(client: Client, goal: str, valid_at: str = "", known_at: str = "", offset: str = "0") -> dict[str, Any]:
    times, start = read_times(valid_at, known_at), read_count(offset)
    if (total := client.count(goal, None, **times)) > MOST_ROWS:
        cause = f"the goal has {total:,} answers, and the inspector lists up to {MOST_ROWS:,}"
        raise LimitError(cause, "put a value in place of a variable, or add a condition")
    answer = client.query(goal, None, **times)
    shown = window(answer, start, _WINDOW)
    return {
        "columns": answer.columns,
        "places": _places(goal, answer.columns),
        "rows": [{"row": write_row(answer[at]), "confidence": answer.confidences[at]} for at in shown],
        "offset": start,
        "total": len(answer),
        "epoch": str(answer.epoch),
        "remarks": texts.remarks(answer),
    }


def window(rows: Sequence[Row], start: int, size: int) -> list[int]:
    """The positions of these rows in the order of `texts.in_order`. Only ties that reach the window are broken."""
    if not (rows and rows[0]):
        return list(range(len(rows)))[start : start + size]
    positions = _by_column(rows, range(len(rows)), 0)
    low, high = start, min(start + size, len(rows))
    if low >= high:
        return []
    while low and rows[positions[low - 1]][0] == rows[positions[low]][0]:
        low -= 1
    while high < len(rows) and rows[positions[high]][0] == rows[positions[high - 1]][0]:
        high += 1
    positions = positions[low:high]
    for column in reversed(range(len(rows[0]))):
        positions = _by_column(rows, positions, column)
    return positions[start - low : start - low + size]


def _by_column(rows: Sequence[Row], positions: Sequence[int], column: int) -> list[int]:
    """A stable sort, with numbers before text."""
    values: list[Any] = [rows[at][column] for at in positions]
    numbers = [at for at, value in enumerate(values) if type(value) is not str]
    words = [at for at, value in enumerate(values) if type(value) is str]
    return [positions[at] for part in (numbers, words) for at in sorted(part, key=values.__getitem__)]


def _places(goal: str, columns: Sequence[str]) -> list[list[tuple[str, int]]]:
    """Where each variable stands, as relations and their columns. The page tells times from other numbers by this."""
    atoms = parse_goal(goal).positives
    return [
        [(atom.name, column) for atom in atoms for column, term in enumerate(atom.terms) if term == Variable(name)]
        for name in columns
    ]
