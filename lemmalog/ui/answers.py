"""The answer to a goal, a window at a time. Nothing is kept between requests."""

from collections.abc import Sequence
from typing import Any

from lemmalog import texts
from lemmalog.client.blocking import Client
from lemmalog.errors import LimitError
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
    window = order(answer)[start : start + _WINDOW]
    return {
        "columns": answer.columns,
        "rows": [{"row": write_row(answer[at]), "confidence": answer.confidences[at]} for at in window],
        "offset": start,
        "total": len(answer),
        "epoch": str(answer.epoch),
        "remarks": texts.remarks(answer),
    }


def order(rows: Sequence[Row]) -> list[int]:
    """The positions of the rows as `texts.in_order` has them, but several times faster for long answers."""
    positions = list(range(len(rows)))
    for column in reversed(range(len(rows[0]) if rows else 0)):
        values: list[Any] = [row[column] for row in rows]
        numbers = [at for at in positions if type(values[at]) is not str]
        words = [at for at in positions if type(values[at]) is str] if numbers else positions
        positions = sorted(numbers, key=values.__getitem__) + sorted(words, key=values.__getitem__)
    return positions
