"""The snapshot of the original Lemmalog, as records. Values are repaired here, and meanings in `migration`."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lemmalog.errors import DataError, Error
from lemmalog.limits import FOREVER, MAX_TIME
from lemmalog.memory.lines import DEFAULT_CONFIDENCE
from lemmalog.tabular.headers import quote
from lemmalog.tabular.records import about, open_text
from lemmalog.transfer.inputs import SNAPSHOT_MAGIC
from lemmalog.transfer.parts import Input
from lemmalog.values import INTEGERS, Row, Value, canonical, from_token

_LEAST_CONFIDENCE = 1e-6
_ESCAPE = re.compile(r"\\([\\tns])")
_ESCAPED = {"\\": "\\", "t": "\t", "n": "\n", "s": " "}
_FIELDS = {"NOW": 1, "RULES": 1, "RULEB": 2, "EP": 4, "ESC": 1, "FACT": 4}
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_EPISODE = re.compile(r"ep[1-9][0-9]{0,16}")
DAMAGED = "restore the snapshot from a copy, or delete this line"


class Rules(NamedTuple):
    line: int
    id: str
    text: str


class Episode(NamedTuple):
    line: int
    at: int
    speaker: str
    text: str


class Fact(NamedTuple):
    line: int
    relation: str
    confidence: float
    sources: list[str]
    row: Row


@dataclass
class Snapshot:
    now: int = 0
    has_entities: bool = False
    constructor: list[Rules] = field(default_factory=list)
    batches: list[Rules] = field(default_factory=list)
    episodes: dict[str, Episode] = field(default_factory=dict)
    facts: list[Fact] = field(default_factory=list)
    repairs: list[dict[str, Any]] = field(default_factory=list)

    def repair(self, line: int, kind: str, detail: str) -> None:
        self.repairs.append({"line": line, "kind": kind, "detail": detail})

    def seconds(self, time: int, line: int) -> int:
        """The original took any integer for a time."""
        if time == FOREVER or 0 <= time <= MAX_TIME or -(10**10) < time < 0:
            return time
        if not 0 < time // 1000 <= MAX_TIME:
            raise DataError(f"the time {time} is not of the years 1 to 9999", "change it to Unix seconds", line)
        self.repair(line, "milliseconds", f"the time {time} is read as milliseconds")
        return time // 1000


def read(file: Input) -> Snapshot:
    """Lines end at LF alone, since the original leaves a CR in text as it is."""
    snapshot = Snapshot()
    with about(file.path), open_text(file.path, "\n") as text:
        lines = (each for each in enumerate(text, 1) if not each[1].isspace())
        line, content = next(lines, (1, ""))
        if content.strip() not in SNAPSHOT_MAGIC:
            raise DataError("the first line is not LEMMALOG1", "pass a snapshot with its line ends as they were", line)
        ending = "\r\n" if content.endswith("\r\n") else "\n"
        for line, content in lines:
            try:
                _record(snapshot, line, content.removesuffix(ending))
            except Error as error:
                raise DataError(error.cause, error.fix, line) from None
        if not content.endswith("\n"):
            snapshot.repair(line, "no line end", "the last line is read as it is, but the file may be cut short")
    return snapshot


def _record(snapshot: Snapshot, line: int, content: str) -> None:
    tag, *fields = content.removesuffix("\n").split("\t")
    if tag not in _FIELDS:
        snapshot.repair(line, "unknown record", f"{quote([content])} is skipped, as the original skips it")
        return
    if tag == "EP" and len(fields) > 4:  # a speaker is not escaped
        fields[2:-1] = ["\t".join(fields[2:-1])]
    if len(fields) == _FIELDS[tag] - 1 and tag in ("RULES", "EP"):  # an editor has trimmed the line
        fields.append("")
    if len(fields) != _FIELDS[tag]:
        raise DataError(f"this {tag} record has {len(fields)} fields, not {_FIELDS[tag]}", DAMAGED)
    if tag in ("EP", "RULES", "RULEB") and "\r" in fields[-1]:
        snapshot.repair(line, "carriage return", "raw carriage returns in the text are now plain line ends")
        fields[-1] = re.sub(r"\r(?:\\n)?", "\n", fields[-1].rstrip("\r"))
    last = fields[-1].removesuffix("\r")
    match tag:
        case "NOW":
            snapshot.now = snapshot.seconds(_integer(last), line)
        case "RULES":
            snapshot.constructor.append(Rules(line, "", _unescape(last)))
        case "RULEB":
            snapshot.batches.append(Rules(line, fields[0], _unescape(last)))
        case "EP":
            if not _EPISODE.fullmatch(fields[0]) or fields[0] in snapshot.episodes:
                raise DataError(f"{quote(fields[:1])} is not the id of a new episode", DAMAGED)
            at = snapshot.seconds(min(_integer(fields[1]), FOREVER - 1), line)
            snapshot.episodes[fields[0]] = Episode(line, at, fields[2], str(canonical(_unescape(last))))
        case "ESC":
            snapshot.repair(line, "escalation", f"not copied, as conflicts are derived: {quote([_unescape(last)])}")
        case "FACT" if fields[0].startswith(("__agg:", "_magic", "__magic")):
            snapshot.repair(line, "leaked row", f"a row of the engine's own {quote(fields[:1])} is skipped")
        case "FACT" if fields[0] == "entity" and " " not in last:
            if not snapshot.has_entities:
                snapshot.repair(
                    line, "derived rows", "the rows of `entity` are skipped, since the prelude derives them"
                )
            snapshot.has_entities = True
        case "FACT":
            row = tuple(_value(snapshot, line, argument) for argument in last.split(" ") if argument)
            sources = list(dict.fromkeys(filter(None, fields[2].split(","))))
            snapshot.facts.append(Fact(line, fields[0], _confidence(snapshot, line, fields[1]), sources, row))


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPED[match[1]], text)


def _integer(text: str) -> int:
    if not _INTEGER.fullmatch(text.strip()) or int(text) not in INTEGERS:
        raise DataError(f"{quote([text])} is not a 64-bit integer", DAMAGED)
    return int(text)


def _value(snapshot: Snapshot, line: int, argument: str) -> Value:
    if argument.startswith("i:"):
        return _integer(argument[2:])
    if not argument.startswith("s:"):
        raise DataError(f"{quote([argument])} starts with neither `s:` nor `i:`", DAMAGED)
    value = canonical(from_token(_unescape(argument[2:])))
    if not isinstance(value, str):
        snapshot.repair(line, "numeral", f"the symbol {value} is now a number, as it is when it is observed here")
    return value


def _confidence(snapshot: Snapshot, line: int, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise DataError(f"{quote([text])} is not a confidence", DAMAGED) from None
    if 0 < number <= 1:
        return number
    repaired = DEFAULT_CONFIDENCE if math.isnan(number) else 1.0 if number > 1 else _LEAST_CONFIDENCE
    snapshot.repair(line, "confidence", f"the confidence {text} is now {repaired}")
    return repaired
