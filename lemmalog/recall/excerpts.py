"""Cuts a passage down to its match and what is around it."""

import re
from collections.abc import Iterable

from lemmalog.recall.hits import Passage, Span

# Where to cut, best first, and how many characters to give up for each.
_BREAKS = ((re.compile(r"\n"), 60), (re.compile(r"(?<=[.!?])\s|(?<=\u3002)"), 40), (re.compile(r"\s"), 30))


def around(text: str, match: Span, margin: int) -> Span:
    """The match and up to `margin` more characters: half on each side, unless one side has fewer."""
    first, last = match
    start = max(first - max(margin // 2, margin - (len(text) - last)), 0)
    stop = min(last + margin - (first - start), len(text))
    if start:
        gaps = (gap.search(text, start - 1, min(start + reach, first)) for gap, reach in _BREAKS)
        start = next((gap.end() for gap in gaps if gap), start)
    if stop < len(text):
        ends = (list(gap.finditer(text, max(stop - reach, last), stop + 1)) for gap, reach in _BREAKS)
        stop = next((own[-1].start() for own in ends if own), stop)
    return start, stop


def quote(passage: Passage, part: Span | None) -> tuple[str, Iterable[str]]:
    """The whole text or a part of it, marked where it is cut, and the notes on that."""
    start, stop = part or (0, len(passage.text))
    notes = (
        dict.fromkeys(note for note, first, last in passage.notes if first < stop and start < last)
        if passage.notes
        else ()
    )
    if part is None:
        return passage.text, notes
    before, after = passage.cut[0] or start > 0, passage.cut[1] or stop < len(passage.text)
    return "…" * before + passage.text[start:stop].strip() + "…" * after, notes
