"""The vectors that one model gave a space's episodes and names, and the texts that still lack one.

They are stored as facts `_vector(Model, Text, Data)`, so each text is embedded once, whoever asks.
"""

import base64
from array import array
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lemmalog.errors import DataError
from lemmalog.limits import MAX_EMBEDDED
from lemmalog.recall.corpus import Numbers, Scores, view

_CLOSE = 0.2


def pack(vector: Iterable[float]) -> str:
    """Its direction, in a byte for each dimension."""
    numbers = np.asarray(vector, np.float64)
    if numbers.ndim != 1 or not len(numbers) or not np.isfinite(numbers).all():
        raise DataError("the embedder gave something other than a vector of finite numbers", "check the embedder")
    return base64.b64encode(np.rint(numbers * (127 / (abs(numbers).max() or 1))).astype(np.int8).tobytes()).decode()


def unpack(data: str) -> NDArray[np.float32]:
    """Of length 1, unless it is 0."""
    try:
        numbers = np.frombuffer(base64.b64decode(data, validate=True), np.int8).astype(np.float32)
    except (ValueError, TypeError):
        raise DataError("a vector is not base64", "follow the wire specification") from None
    unit: NDArray[np.float32] = numbers / (np.linalg.norm(numbers) or 1)
    return unit


class Similarity(NamedTuple):
    """Of a question to each episode, by its number."""

    standard: Scores
    """In threes of standard deviations above the mean, and 0 for an episode without a vector."""
    close: Numbers


class Vectors:
    """Row 0 is no vector. A text has its row as soon as it is wanted, and that stays 0 until it is `put`."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._matrix = np.zeros((16, 0), np.float32)
        self._episodes = array("i")
        self._names, self._name_rows = list[str](), array("i")
        self.missing: dict[str, None] = {}

    def add_episode(self, text: str) -> None:
        """In the order of their numbers."""
        self._episodes.append(self._want(text))

    def add_name(self, name: str) -> None:
        """Each only once."""
        self._names.append(name)
        self._name_rows.append(self._want(name))

    def check(self, vector: NDArray[np.float32]) -> None:
        if not len(vector) or self._matrix.shape[1] not in (0, len(vector)):
            cause = f"the vector has {len(vector)} dimensions, but this model's have {self._matrix.shape[1]}"
            raise DataError(cause, "give each model a name of its own")

    def put(self, text: str, data: str) -> None:
        vector, row = unpack(data), self._want(text)
        if not self._matrix.shape[1]:
            self._matrix = np.zeros((len(self._matrix), len(vector)), np.float32)
        self._matrix[row] = vector
        self.missing.pop(text, None)

    def cosines(self, data: str) -> NDArray[Any]:
        """Of a vector to every row."""
        self.check(vector := unpack(data))
        used = self._matrix[: len(self._rows) + 1]
        return used @ vector if used.shape[1] else np.zeros(len(used))

    def similarity(self, cosines: NDArray[Any]) -> Similarity:
        own = cosines[view(self._episodes)].astype(np.float64)
        known = own[own != 0]
        # A few episodes say little about the spread, so one that is usual for unrelated texts stands in.
        mean, spread = (known.mean(), max(known.std(), 0.02)) if len(known) >= 20 else (0.1, 0.1)
        return Similarity(
            np.where(own != 0, (own - mean) / (3 * spread), 0), np.flatnonzero(own > _CLOSE).astype(np.int32)
        )

    def names(self, cosines: NDArray[Any], least: float, most: int) -> dict[str, float]:
        """The closest, best first."""
        own = cosines[view(self._name_rows)]
        close = np.flatnonzero(own >= least)
        return {self._names[at]: min(float(own[at]), 1.0) for at in close[np.argsort(-own[close])[:most]].tolist()}

    def of_names(self, names: Iterable[str]) -> NDArray[np.float32]:
        return self._matrix[[self._rows.get(name, 0) for name in names]]

    def _want(self, text: str) -> int:
        text = text[:MAX_EMBEDDED]
        if text not in self._rows:
            self._rows[text], self.missing[text] = len(self._rows) + 1, None
            if len(self._rows) >= len(self._matrix):
                self._matrix = np.concatenate([self._matrix, np.zeros_like(self._matrix[: len(self._matrix) // 2])])
        return self._rows[text]
