"""Lays hits out as text within a budget. This runs in the client, which has the counter of tokens.

Only the layout starts a line with `=` or `[`. The further lines of a fact or an episode start with a bar,
 so that none can pass for a heading, a date or another speaker.
"""

from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from lemmalog.recall.hits import Context, Hits, Passage, Recalled
from lemmalog.times import show_date
from lemmalog.values import show_value

CHARACTERS_PER_TOKEN = 4
FACTS, EPISODES = "== memory (relevance-selected) ==", "== source episodes (verbatim) =="
_NEWS_SHARE, _FACTS_SHARE, _EXCERPTS_SHARE = 0.2, 0.6, 0.35

Counter = Callable[[str], float]


class _Line(NamedTuple):
    order: tuple[object, ...]
    headings: tuple[str, ...]
    text: str
    shows: Recalled | str | None


def count_tokens(text: str) -> int:
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def lay_out(hits: Hits, budget: int, since: int | None, counter: Counter | None) -> Context:
    page = _Page(budget, counter or (lambda text: len(text) / CHARACTERS_PER_TOKEN))
    facts = [_Line((0, rank), (FACTS,), _continued(fact.line), fact) for rank, fact in enumerate(hits.facts)]
    news = [
        _Line((1, rank), (f"== new since epoch {since} ==",), _continued(line), None)
        for rank, line in enumerate(hits.news)
    ]
    news = [line for line in news if not page.add(line, budget * _NEWS_SHARE)]
    limit = page.used + budget * _FACTS_SHARE
    facts = [line for line in facts if not page.add(line, limit)]
    excerpts, excerpted = [], 0.0
    for passage in hits.passages:
        if passage.text is not None and page.may_fit(passage.text) and page.add(_quote(passage, passage.text), budget):
            continue
        if passage.excerpt:
            line, before = _quote(passage, passage.excerpt)._replace(shows=None), page.used
            if not page.add(line, min(budget, before + budget * _EXCERPTS_SHARE - excerpted)):
                excerpts.append(line)
            excerpted += page.used - before
    for line in (*news, *facts, *excerpts):
        page.add(line, budget)

    count = counter or count_tokens
    while count(text := page.text()) > budget and page.lines:  # a counter need not add up line by line
        page.lines.pop()
    shown = [line.shows for line in sorted(page.lines, key=lambda line: line.order)]
    episodes, recalled = (
        [each for each in shown if isinstance(each, str)],
        [each for each in shown if isinstance(each, Recalled)],
    )
    return Context(text, episodes, recalled, round(count(text)), hits.epoch, hits.warnings)


class _Page:
    def __init__(self, budget: int, counter: Counter) -> None:
        self._budget, self._counter = budget, counter
        self._headings: set[str] = set()
        self.lines: list[_Line] = []
        self.used = 0.0

    def may_fit(self, text: str) -> bool:
        return self.used + self._counter(text) <= self._budget

    def add(self, line: _Line, limit: float) -> bool:
        new = [heading for heading in line.headings if heading not in self._headings]
        cost = self._counter("\n".join([*new, line.text, ""]))
        if self.used + cost > limit:
            return False
        self.used += cost
        self._headings.update(new)
        self.lines.append(line)
        return True

    def text(self) -> str:
        parts: list[str] = []
        above: tuple[str, ...] = ()
        for headings, lines in groupby(sorted(self.lines, key=lambda line: line.order), lambda line: line.headings):
            parts += [*(heading for heading in headings if heading not in above), *(line.text for line in lines)]
            above = headings
        return "\n".join(parts)


def _quote(passage: Passage, text: str) -> _Line:
    day, speaker = show_date(passage.at), f"{show_value(passage.speaker)}:" if passage.speaker else "-"
    order = 2, day, passage.thread, passage.at, len(passage.episode), passage.episode
    note = f"\n  ! {_continued(passage.note)}" if passage.note else ""
    return _Line(order, (EPISODES, f"[{day}]"), _continued(f"{speaker} {text}") + note, passage.episode)


def _continued(text: str) -> str:
    return "\n  | ".join(text.splitlines())
