"""Deals the blocks of a log out to the shards, and puts theirs together. A log thus knows nothing of shards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lemmalog.dataflow.kernels.blocks import FIRST_VALUE, Block
from lemmalog.dataflow.kernels.partition import Partition
from lemmalog.values import Value

Export = tuple[Sequence[Value], Sequence[Block], int]
"""Values, the blocks that refer to them, and their size."""


def deal(
    values: Sequence[Value], block: Block, spread: bool, partition: Partition
) -> Iterator[tuple[int, list[Value], Block]]:
    """Each shard that owns any of the rows, with a block of those, and just the values that it needs."""
    name, arity, shared, count, data, *columns = block
    cells = np.frombuffer(data, "<u4").reshape(count, arity + shared)
    owners = np.frombuffer(partition.owners_in_block(data, arity + shared, values) if spread else bytes(count), "u1")
    for shard in np.flatnonzero(np.bincount(owners)).tolist():
        own = owners == shard
        part: Any = (name, arity, shared, int(own.sum()), cells[own].tobytes(), *(_select(c, own) for c in columns))
        codes = np.concatenate(_codes(part))
        used = np.unique(codes[codes >= FIRST_VALUE])
        needed = [values[index] for index in (used - FIRST_VALUE).tolist()]
        yield shard, needed, _recode(part, used.searchsorted) if needed else part


def merge(exports: Iterable[Export]) -> tuple[list[Value], list[Block], int]:
    """A value that several have stands several times."""
    merged, blocks, total = list[Value](), list[Block](), 0
    for values, own, size in exports:
        shifted = partial(np.add, np.int64(len(merged) - FIRST_VALUE))
        blocks += [_recode(block, shifted) for block in own] if merged and values else own
        merged += values
        total += size
    return merged, blocks, total


def _select(column: Any, rows: NDArray[Any]) -> object:
    return column if isinstance(column, int) else np.frombuffer(column, "<i8")[rows].tobytes()


def _codes(block: Block) -> tuple[NDArray[Any], NDArray[Any]]:
    """Those of the cells, and of the sources."""
    sources = np.array([block[5]], "<i8") if isinstance(block[5], int) else np.frombuffer(block[5], "<i8")
    return np.frombuffer(block[4], "<u4"), sources


def _recode(block: Block, position: Callable[[NDArray[Any]], Any]) -> Block:
    """`position` gives the place in a new list of values for the codes that refer to the old one."""
    cells, sources = (codes.copy() for codes in _codes(block))
    for codes in (cells, sources):
        interned = codes >= FIRST_VALUE
        codes[interned] = FIRST_VALUE + position(codes[interned])
    source = int(sources[0]) if isinstance(block[5], int) else sources.tobytes()
    return (*block[:4], cells.tobytes(), source, *block[6:])
