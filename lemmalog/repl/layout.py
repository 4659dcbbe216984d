"""Tables and trees for a terminal. Widths are in its cells, of which a wide character takes two."""

import re
from collections.abc import Iterator, Sequence

from lemmalog.repl.state import Table
from lemmalog.tabular.fields import printable

_GAP, _NARROWEST = "  ", 8
_NUMBER = re.compile(r"[-+.,e0-9]+")


def table(given: Table, width: int | None) -> Iterator[str]:
    """Numbers are set to the right. The widest columns are cut until the table fits, or none can be cut any more."""
    from prompt_toolkit.utils import get_cwidth  # which a script need not import

    def fit(cell: str, room: int, right: bool) -> str:
        if get_cwidth(cell) > room:
            cell = cell[: 2 * room]
            while get_cwidth(cell) >= room:
                cell = cell[:-1]
            cell += "…"
        padding = " " * (room - get_cwidth(cell))
        return padding + cell if right else cell + padding

    rows = [[printable(cell) for cell in row] for row in (given.header, *given.rows)]
    columns = list(zip(*rows, strict=True))
    numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in columns]
    widths = [max(map(get_cwidth, column)) for column in columns]
    if width is not None:
        widths = _narrowed(widths, numeric, width - len(_GAP) * (len(widths) - 1))
    for row in (rows[0], ["─" * each for each in widths], *rows[1:]):
        yield _GAP.join(map(fit, row, widths, numeric)).rstrip()


def _narrowed(widths: list[int], whole: list[bool], room: int) -> list[int]:
    for most in range(max(room, _NARROWEST), _NARROWEST - 1, -1):
        narrowed = [each if keep else min(each, most) for each, keep in zip(widths, whole, strict=True)]
        if sum(narrowed) <= room:
            break
    return narrowed


def tree(lines: Sequence[str]) -> list[str]:
    """Lines that are indented by two spaces for each level, with branches drawn in."""
    drawn, below = [], set[int]()  # the levels at which a sibling is still to come
    for line in reversed(lines):
        text = line.lstrip(" ")
        depth = (len(line) - len(text)) // 2
        stems = "".join("│  " if level in below else "   " for level in range(1, depth))
        drawn.append(stems + ("├─ " if depth in below else "└─ ") * bool(depth) + text)
        below = {level for level in below if level < depth} | {depth}
    return drawn[::-1]
