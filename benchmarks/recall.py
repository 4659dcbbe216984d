"""Time `context` right after a write, beside rank-bm25 scoring the whole corpus, through each interface."""

import asyncio
import random
from functools import partial
from itertools import accumulate, count

from harness import medians, seconds, serving
from rank_bm25 import BM25Okapi
from report import Target, Time

import lemmalog

VOCABULARY = [f"w{number}" for number in range(50_000)]
FREQUENCIES = list(accumulate(1 / (rank + 3) for rank in range(len(VOCABULARY))))
BUDGETS = (500, 2000)


def talk(draw, words):
    """Words with Zipf's frequencies. None is a stop word, so the commonest are in half of all episodes."""
    return draw.choices(VOCABULARY, cum_weights=FREQUENCIES, k=words)


def times(mem, finish, texts, peer, draw, queries):
    """The first `context`; then the medians of the peer, and of `context` at each budget."""
    serial = count()

    def remember(words):
        number = next(serial)
        finish(mem.remember(" ".join(words), 600 * number, f"speaker{number % 2}", f"thread{number // 20}"))

    def context(words, budget):
        remember(talk(draw, 25))
        return seconds(lambda: finish(mem.context(" ".join(words), budget)))

    def turn(query):
        return seconds(partial(peer.get_scores, query)), *(context(query, budget) for budget in BUDGETS)

    for words in texts:
        remember(words)
    return context(["w100"], BUDGETS[0]), *medians(turn(talk(draw, 6)) for _ in range(queries))


def corpus_rows(size, targeted, settings):
    draw = random.Random(settings.seed)
    texts = [talk(draw, draw.randint(5, 45)) for _ in range(size)]
    peer = BM25Okapi(texts)
    with serving("--in-memory") as daemon, asyncio.Runner() as loop, daemon.connect("blocking", bare=False) as blocking:
        awaited = loop.run(lemmalog.aio.connect(daemon.address, "asyncio", timeout=60))
        interfaces = {"Embedded": (lemmalog.open(), str), "Blocking": (blocking, str), "asyncio": (awaited, loop.run)}
        for name, (mem, finish) in interfaces.items():
            first, whole, *ours = times(mem, finish, texts, peer, draw, 8 * settings.rounds)
            row = {"Episodes": f"{size:,}", "Interface": name, "`get_scores`": Time(whole), "First call": Time(first)}
            for budget, each in zip(BUDGETS, ours, strict=True):
                target = Target(
                    f"`context`, {size:,} episodes, {budget:,} tokens, {name}", whole / each, 40, at_least=True
                )
                row[f"Times as fast, at {budget:,} tokens"] = target if targeted else target.measured
            yield row
        loop.run(awaited.close())


def rows(settings):
    yield from corpus_rows(1000, False, settings)
    yield from corpus_rows(settings.sized(100_000), True, settings)
