"""The dump of a whole space: JSON Lines, between a header and a last line that vouches for all the others.

The checksum is of the lines' text without their ends, so a dump survives a change of line ends or of encoding.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from lemmalog.errors import DataError
from lemmalog.tabular.records import about, open_text
from lemmalog.transfer.jsonl import check_values, load
from lemmalog.transfer.parts import Input, Part

VERSION = 1
MAGIC = re.compile(r'\{\s*"lemmalog"\s*:\s*"dump"')
_AGAIN = "copy the file again, or export the space again"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


def to_json(value: object) -> str:
    """On one line, even for a reader that also ends lines at Unicode's separators."""
    text = _encode(value)
    return text if text.isascii() else _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class Writer:
    def __init__(self, write: Callable[[str], object]) -> None:
        self._write, self._digest = write, hashlib.sha256()

    def start(self, kind: dict[str, Any]) -> None:
        self._put({"lemmalog": "dump", "version": VERSION} | kind)

    def take(self, item: tuple[Any, ...]) -> None:
        if len(item) == 3:
            self._put(dict(zip(("batch", "text", "lazy"), item, strict=True)))
        else:
            relation, rows, source, confidence = item
            self._put({"relation": relation, "source": source, "confidence": confidence, "rows": rows})

    def finish(self) -> None:
        self._put({"end": self._digest.hexdigest()})

    def _put(self, record: dict[str, Any]) -> None:
        line = to_json(record)
        self._digest.update(line.encode())
        self._write(line + "\n")


def read(file: Input) -> Iterator[Part]:
    """The first part tells the kind of space. The last line is checked before the iterator ends."""
    digest, ended, line = hashlib.sha256(), False, 0
    with about(file.path), open_text(file.path) as text:
        for number, (line, content) in enumerate(each for each in enumerate(text, 1) if not each[1].isspace()):
            if ended:
                raise DataError("something follows the end of the dump", "keep each dump in a file of its own", line)
            if not number and not MAGIC.match(content.strip()):
                raise DataError("this is not the start of a dump", "make one with `lemmalog export`", line)
            try:
                record = load(content, line)
            except DataError:
                raise DataError("the dump is cut short or damaged here", _AGAIN, line) from None
            if ended := isinstance(record, dict) and "end" in record:
                if record["end"] != digest.hexdigest():
                    raise DataError("the lines above do not have this checksum: the dump was changed", _AGAIN, line)
            else:
                digest.update(content.strip().encode())
                yield _part(record, file.place(line), line) if number else _header(record, file.place(line), line)
        if not ended:
            raise DataError("the dump is cut short: its last line is missing", _AGAIN, line or None)


def _header(record: Any, place: str, line: int) -> Part:
    match record:
        case {"version": version} if version != VERSION:
            raise DataError(f"the dump has version {version!r:.20}, not {VERSION}", "upgrade Lemmalog", line)
        case {"version": _, "bare": bool(bare), "clock": int() | None as clock}:
            return "space", place, bare, clock is not None, clock
    raise DataError("the header of the dump is damaged", _AGAIN, line)


def _part(record: Any, place: str, line: int) -> Part:
    match record:
        case {"batch": int(number), "text": str(text), "lazy": bool(lazy)}:
            return "batch", place, number, text, lazy
        case {"relation": str(relation), "rows": list(rows), "source": source, "confidence": confidence} if all(
            type(row) is list for row in rows
        ):
            check_values(chain.from_iterable(rows), line)
            return "facts", place, relation, rows, source, confidence
    raise DataError("this is not a record of a dump", _AGAIN, line)
