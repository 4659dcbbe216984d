"""Time `context` right after a write, beside rank-bm25 scoring the whole corpus, through each interface."""

import argparse
import asyncio
import random
import statistics
import tempfile
from itertools import accumulate, count

from harness import Daemon, seconds
from rank_bm25 import BM25Okapi

import lemmalog

VOCABULARY = [f"w{number}" for number in range(50_000)]
FREQUENCIES = list(accumulate(1 / (rank + 3) for rank in range(len(VOCABULARY))))
QUERIES = 40


def talk(draw, words):
    """Words with Zipf's frequencies. None is a stop word, so the commonest are in half of all episodes."""
    return draw.choices(VOCABULARY, cum_weights=FREQUENCIES, k=words)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, nargs="*", default=[1000, 100_000])
    print(
        "| Episodes | `get_scores` | Interface | First `context` | Then, at 500 tokens | At 2,000 |\n"
        + "|---" * 6
        + "|"
    )
    for size in parser.parse_args().episodes:
        draw, serial = random.Random(size), count()
        texts = [talk(draw, draw.randint(5, 45)) for _ in range(size)]
        peer = BM25Okapi(texts)
        with tempfile.TemporaryDirectory() as folder, Daemon(folder, "--in-memory") as daemon, asyncio.Runner() as loop:
            embedded, blocking = lemmalog.open(), lemmalog.connect(daemon.address, "blocking", timeout=60)
            awaited = loop.run(lemmalog.aio.connect(daemon.address, "asyncio"))
            for name, mem, finish in (
                ("Embedded", embedded, str),
                ("Blocking", blocking, str),
                ("asyncio", awaited, loop.run),
            ):

                def remember(words, mem=mem, finish=finish, serial=serial):
                    number = next(serial)
                    finish(mem.remember(" ".join(words), 600 * number, f"speaker{number % 2}", f"thread{number // 20}"))

                def context(words, budget, mem=mem, finish=finish):
                    return seconds(lambda: finish(mem.context(" ".join(words), budget)))

                for words in texts:
                    remember(words)
                first, times = context(["w100"], 500), []
                for _ in range(QUERIES):
                    query = talk(draw, 6)
                    ours = [(remember(talk(draw, 25)), context(query, budget))[1] for budget in (500, 2000)]
                    times.append((seconds(lambda query=query, peer=peer: peer.get_scores(query)), *ours))
                whole, *ours = map(statistics.median, zip(*times, strict=True))
                ratios = " | ".join(f"{whole / each:.1f} times as fast" for each in ours)
                print(f"| {size:,} | {whole * 1e3:.1f} ms | {name} | {first:.2f} s | {ratios} |", flush=True)
            loop.run(awaited.close())


if __name__ == "__main__":
    main()
