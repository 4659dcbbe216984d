"""Everything that a space stores, as of one epoch: its kind, its batches, and each claim of each base fact.

The claims are copied at once in the compact blocks of a checkpoint, and decoded only as they are asked for.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

from lemmalog.dataflow.kernels.blocks import FIRST_VALUE, SEVERAL_SOURCES, ZERO, Block
from lemmalog.dataflow.kernels.costs import to_confidence
from lemmalog.space.space import Space
from lemmalog.values import Row, Value

Run = tuple[str, list[Row], Value | list[Value], float | list[float]]
"""A relation and rows, with one source or a source for each, and likewise confidences. A batch's source is a number."""

_RUN_ROWS = 1000
_RUN_CHARACTERS = 1 << 20


def describe(space: Space) -> dict[str, Any]:
    transactions = space.transactions
    return {
        "epoch": transactions.epoch,
        "bare": not space.catalog.prelude.source,
        "clock": transactions.clock if transactions.is_manual else None,
    }


def contents(space: Space) -> Iterator[tuple[int, Any]]:
    """The batches as `[number, text, lazy]` and then the runs, each with its rough size, all as they are now."""
    batches = [(len(batch.text), (batch.epoch, batch.text, batch.lazy)) for batch in space.batches()]
    values, blocks, _ = space.graph.export([table for _, table in sorted(space.catalog.written.items())], True)

    def decoded() -> Iterator[tuple[int, Any]]:
        yield from batches
        for block in blocks:
            start, step = 0, _RUN_ROWS
            while start < block[3]:
                size, run = _run(block, values, start, min(start + step, block[3]))
                if size > _RUN_CHARACTERS and step > 1:
                    step //= 2
                    continue
                if run[1]:
                    yield size, run
                start, step = start + step, min(2 * step, _RUN_ROWS)

    return decoded()


def _run(block: Block, values: Sequence[Value], start: int, stop: int) -> tuple[int, Run]:
    relation, arity, shared, _, data, sources, costs, _ = block
    width, count = arity + shared, stop - start
    codes = struct.unpack_from(f"<{count * width}I", data, 4 * start * width)
    cells = _decode(codes, values)
    rows: list[Row] = list(zip(*(cells[at::width] for at in range(arity)), strict=True)) if arity else [()] * count
    holders = codes[arity::width] if shared else _numbers(sources, start, count)
    weights = _numbers(costs, start, count)
    if SEVERAL_SOURCES in holders or -1 in weights:  # a fact with several claims has them in a shared block
        kept = [at for at in range(count) if holders[at] != SEVERAL_SOURCES and weights[at] != -1]
        rows, holders, weights = [rows[at] for at in kept], [holders[at] for at in kept], [weights[at] for at in kept]
    names = _decode(holders, values)
    size = 8 * (len(cells) + count) + sum(len(cell) for cell in (*cells, *names) if type(cell) is str)
    source = names[0] if len(set(holders)) == 1 else names
    confidence = to_confidence(weights[0]) if len(set(weights)) == 1 else list(map(to_confidence, weights))
    return size, (relation, rows, source, confidence)


def _decode(codes: Sequence[int], values: Sequence[Value]) -> list[Value]:
    return [code - ZERO if code < FIRST_VALUE else values[code - FIRST_VALUE] for code in codes]


def _numbers(column: int | bytes, start: int, count: int) -> Sequence[int]:
    return [column] * count if isinstance(column, int) else struct.unpack_from(f"<{count}q", column, 8 * start)
