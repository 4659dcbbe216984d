"""Lays hits out as text within a budget. This runs in the client, which has the counter of tokens.

Only the layout starts a line with `=` or `[`. The further lines of a fact or an episode start with a bar, so that
none can pass for a heading, a date or another speaker.
"""

import math
from bisect import bisect
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from lemmalog.names import episode_order
from lemmalog.recall import excerpts
from lemmalog.recall.hits import Context, Hits, Passage, Recalled, Span
from lemmalog.times import DAY, show_date
from lemmalog.values import show_value

CHARACTERS_PER_TOKEN = 4
WIDEST_TOKEN = 16  # characters, on average, by any counter
FACTS, EPISODES = "== memory (relevance-selected) ==", "== source episodes (verbatim) =="
_NEWS_SHARE, _FACTS_SHARE, _EXCERPTS_SHARE = 0.2, 0.6, 0.35
_EXCERPT_TOKENS = 400  # that one gets before the other hits have their turn
_LEAST_MARGIN = 20  # characters

Counter = Callable[[str], float]


class _Line(NamedTuple):
    order: tuple[object, ...]
    heading: str
    text: str
    shows: Recalled | str | None
    sitting: tuple[str, str] | None = None
    """An episode's day and thread."""


def count_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def lay_out(hits: Hits, budget: int, since: int | None, counter: Counter | None) -> Context:
    page = _Page(budget, counter or (lambda text: len(text) / CHARACTERS_PER_TOKEN))
    heading, changes = f"== new since epoch {since} ==", len(hits.news) + hits.more_news
    news = [_Line((1, rank), heading, _continued(line), None) for rank, line in enumerate(hits.news)]
    rest = _Line((1, changes), heading, f"({changes:,} not shown)", None)
    all_fit = not hits.more_news and page.add_all(news, budget * _NEWS_SHARE)
    # The count comes first, so that there is room for it however many are left out.
    cut = not all_fit and page.add(rest, budget)
    news = [line for line in news if cut and not page.add(line, budget * _NEWS_SHARE)]
    limit = page.used + budget * _FACTS_SHARE
    facts = [_Line((0, rank), FACTS, _continued(fact.line), fact) for rank, fact in enumerate(hits.facts)]
    facts = [line for line in facts if not page.add(line, limit)]
    long = _add_passages(page, hits.passages, budget)
    for line in (*news, *facts):
        page.add(line, budget)
    for number, (passage, shown) in enumerate(long):  # each may have its share of the room that is left
        share = (budget - page.used) / (len(long) - number)
        if not _add_excerpt(page, passage, shown, page.used + share) and not shown:
            _add_excerpt(page, passage, None, budget)

    count = counter or count_tokens
    while count(text := _text(lines := _tallied(page.lines, rest, changes))) > budget and page.lines:
        page.lines.pop()  # a counter need not add up line by line
    episodes = [line.shows for line in lines if isinstance(line.shows, str)]
    recalled = [line.shows for line in lines if isinstance(line.shows, Recalled)]
    return Context(text, episodes, recalled, round(count(text)), hits.epoch, hits.warnings)


class _Page:
    def __init__(self, budget: int, counter: Counter) -> None:
        self._budget, self._counter = budget, counter
        self._above: set[object] = set()
        """The headings, days and sittings that are paid for."""
        self.lines: list[_Line] = []
        self.used = 0.0

    def may_fit(self, text: str) -> bool:
        return self.used + self._counter(text) <= self._budget

    def cost(self, line: _Line) -> float:
        return self._counter("\n".join([*_headings(line, self._above), line.text, ""]))

    def add(self, line: _Line, limit: float) -> bool:
        if self.used + (cost := self.cost(line)) > limit:
            return False
        self.used += cost
        self._above.update(_opened(line))
        self.lines.append(line)
        return True

    def add_all(self, lines: list[_Line], limit: float) -> bool:
        """Lines under one heading: all of them, or none."""
        trial = _Page(self._budget, self._counter)
        return all(trial.add(line, limit - self.used) for line in lines) and all(
            self.add(line, self._budget) for line in lines
        )

    def remove(self, line: _Line) -> None:
        """Its headings stay paid for, so put another in its place."""
        self.lines.remove(line)
        self.used -= self.cost(line)


def _add_passages(page: _Page, passages: list[Passage], budget: int) -> list[tuple[Passage, _Line | None]]:
    """Returns those that can only be shown in part, each with its excerpt if it has one yet."""
    long, left = [], budget * _EXCERPTS_SHARE
    allowance = min(left, _EXCERPT_TOKENS)
    for passage in passages:
        whole = not any(passage.cut) and page.may_fit(passage.text)
        if (whole and page.add(_quote(passage, None), budget)) or not passage.match:
            continue
        before, shown = page.used, None
        if allowance <= min(left, budget - before):
            shown = _add_excerpt(page, passage, None, before + allowance)
            left -= page.used - before
        long.append((passage, shown))
    return long


def _add_excerpt(page: _Page, passage: Passage, shown: _Line | None, limit: float) -> _Line | None:
    """The longest that fits, in place of the one that is `shown`."""
    match, margins = passage.match or (0, 0), range(_LEAST_MARGIN, len(passage.text) + _LEAST_MARGIN)

    def excerpt(margin: int) -> _Line:
        return _quote(passage, excerpts.around(passage.text, match, margin))

    free = limit - page.used + (page.cost(shown) if shown else 0)
    if page.cost(excerpt(margins[0])) > free:
        return None
    line = excerpt(margins[max(bisect(margins, free, key=lambda margin: page.cost(excerpt(margin))) - 1, 0)])
    if shown:
        page.remove(shown)
    page.add(line, math.inf)
    return line


def _tallied(lines: list[_Line], rest: _Line, changes: int) -> list[_Line]:
    """In order, with the true count of the changes that are not among them in place of `rest`."""
    if changes and rest in lines:
        lines = [line for line in lines if line is not rest]
        listed = sum(line.heading == rest.heading for line in lines)
        if listed < changes:
            lines.append(rest._replace(text=f"(and {changes - listed:,} more)") if listed else rest)
    return sorted(lines, key=lambda line: line.order)


def _text(lines: list[_Line]) -> str:
    parts, above = [], set[object]()
    for line in lines:
        parts += [*_headings(line, above), line.text]
        above.update(_opened(line))
    return "\n".join(parts)


def _headings(line: _Line, above: set[object]) -> list[str]:
    """Those that a line needs, besides the ones `above`."""
    new = [] if line.heading in above else [line.heading]
    if line.sitting and line.sitting not in above:
        new.append(f"[{line.sitting[0]}, another thread]" if line.sitting[0] in above else f"[{line.sitting[0]}]")
    return new


def _opened(line: _Line) -> tuple[object, ...]:
    return (line.heading, line.sitting, line.sitting[0]) if line.sitting else (line.heading,)


def _quote(passage: Passage, part: Span | None) -> _Line:
    day, speaker = _show_day(passage.at // DAY), f"{show_value(passage.speaker)}:" if passage.speaker else "-"
    order = 2, day, passage.thread, passage.at, *episode_order(passage.episode)
    text, notes = excerpts.quote(passage, part)
    text = "\n  ! ".join(map(_continued, (f"{speaker} {text}", *notes)))
    return _Line(order, EPISODES, text, None if part else passage.episode, (day, passage.thread))


@lru_cache(4096)
def _show_day(day: int) -> str:
    return show_date(day * DAY)


def _continued(text: str) -> str:
    return "\n  | ".join(text.splitlines())
