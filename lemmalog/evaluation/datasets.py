"""Reads LoCoMo and LongMemEval, as their authors publish them, into conversations with questions."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from lemmalog.errors import DataError, brief

_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # the fifth has no answers
_TURN = re.compile(r"D:?0*([0-9]+):0*([0-9]+)")  # some are written `D:11:26`, and some share a string


class Turn(NamedTuple):
    speaker: str
    text: str
    at: datetime
    session: str


class Question(NamedTuple):
    text: str
    answer: str
    category: str
    evidence: set[int]
    """The positions of the turns that answer it."""
    asked: datetime | None = None


@dataclass
class Conversation:
    name: str
    turns: list[Turn]
    questions: list[Question]
    skipped: int
    """The questions that have no answer, or no turn as evidence."""


def read(path: Path, kind: str) -> list[Conversation]:
    try:
        samples = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise DataError(f"cannot read {path}: {brief(str(error))}", "pass the data set's JSON file") from None
    conversations: list[Conversation] = []
    try:
        conversations += map(READERS[kind], [samples] if isinstance(samples, dict) else samples)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"has no field {error}" if isinstance(error, KeyError) else f"is malformed ({brief(str(error))})"
        raise DataError(
            f"sample {len(conversations) + 1} of {path} {cause}", f"check that it is a {kind} file"
        ) from None
    return conversations


def _locomo(sample: Any) -> Conversation:
    """A shared photo is known by its caption, which becomes part of the turn."""
    talk, turns, positions = sample["conversation"], list[Turn](), {}
    for session in sorted((key for key in talk if re.fullmatch(r"session_[0-9]+", key)), key=lambda key: int(key[8:])):
        at = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in talk[session]:
            positions[_TURN.findall(turn["dia_id"])[0]] = len(turns)
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            turns.append(Turn(turn["speaker"], turn["text"] + photo, at, session))

    def questions() -> Iterator[Question]:
        for each in sample["qa"]:
            cited = _TURN.findall(str(each["evidence"]))
            evidence = {positions[turn] for turn in cited if turn in positions}
            if evidence and (category := _CATEGORIES.get(int(each["category"]))):
                yield Question(str(each["question"]), str(each["answer"]), category, evidence)

    asked = list(questions())
    return Conversation(str(sample["sample_id"]), turns, asked, len(sample["qa"]) - len(asked))


def _longmemeval(sample: Any) -> Conversation:
    def moment(text: str) -> datetime:
        return datetime.strptime(text, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)

    turns, evidence = list[Turn](), set()
    for number, (date, session) in enumerate(zip(sample["haystack_dates"], sample["haystack_sessions"], strict=True)):
        for turn in session:
            if turn.get("has_answer"):
                evidence.add(len(turns))
            turns.append(Turn(turn["role"], turn["content"], moment(date), str(number)))
    name, asked = str(sample["question_id"]), moment(sample["question_date"])
    question = Question(str(sample["question"]), str(sample["answer"]), sample["question_type"], evidence, asked)
    answerable = bool(evidence) and not name.endswith("_abs")
    return Conversation(name, turns, [question] * answerable, int(not answerable))


READERS: dict[str, Callable[[Any], Conversation]] = {"locomo": _locomo, "longmemeval": _longmemeval}
