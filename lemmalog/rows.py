"""What counts as rows to load, for the embedded interface and the daemon's clients alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lemmalog.errors import DataError
from lemmalog.values import Value

Rows = Iterable[Sequence[Value]]
_CHUNK_CELLS = 1 << 17


@dataclass
class Integers:
    """Rows of `width` little-endian 64-bit integers, in chunks of whole rows."""

    width: int
    chunks: Iterable[bytes]


def check_rows(rows: Any) -> Rows | Integers:
    """The rows themselves, or those of a 2-D NumPy array of integers as bytes."""
    if isinstance(rows, Integers):
        return rows
    frame = hasattr(rows, "columns") and not isinstance(rows, list)  # which is iterable, but not over its rows
    if isinstance(rows, str | bytes | Mapping) or frame or not isinstance(rows, Iterable):
        raise DataError(f"{type(rows).__name__} is not a collection of rows", "pass an iterable of tuples")
    array: Any = rows
    if getattr(array, "ndim", None) != 2 or not hasattr(array, "dtype") or hasattr(array, "mask") or not array.size:
        return rows
    if array.dtype.kind != "i" and not (array.dtype.kind == "u" and array.max() < 2**63):
        return rows
    step = max(1, _CHUNK_CELLS // array.shape[1])
    chunks = (array[start : start + step].astype("<i8", copy=False).tobytes() for start in range(0, len(array), step))
    return Integers(array.shape[1], chunks)
