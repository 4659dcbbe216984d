"""Reads LoCoMo and LongMemEval, as their authors publish them, into conversations with questions."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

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


def _time_like(form: str) -> BeforeValidator:
    def parse(text: object) -> datetime:
        try:
            return datetime.strptime(str(text), form).replace(tzinfo=UTC)
        except ValueError:
            raise ValueError(f"it should be a time such as {datetime(2023, 5, 8, 13, 56).strftime(form)}") from None

    return BeforeValidator(parse)


class _Fields(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False):
    """Any other field is ignored."""


class _LocomoTurn(_Fields):
    speaker: str
    dia_id: Annotated[str, Field(pattern=_TURN.pattern)]
    text: str
    blip_caption: str | None = None


class _LocomoQuestion(_Fields):
    question: str
    answer: str | None = None
    evidence: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
    category: int


class _Locomo(_Fields):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[_LocomoQuestion]


_SESSIONS = TypeAdapter(dict[str, list[_LocomoTurn]])
_SESSION_TIMES = TypeAdapter(dict[str, Annotated[datetime, _time_like("%I:%M %p on %d %B, %Y")]])
_HaystackTime = Annotated[datetime, _time_like("%Y/%m/%d (%a) %H:%M")]


class _HaystackTurn(_Fields):
    role: str
    content: str
    has_answer: bool | None = None


class _LongMemEval(_Fields):
    haystack_dates: list[_HaystackTime]
    haystack_sessions: list[list[_HaystackTurn]]
    question_id: str
    question_type: str
    question_date: _HaystackTime
    question: str
    answer: str

    @model_validator(mode="after")
    def _has_all_dates(self) -> Self:
        if len(self.haystack_dates) != len(self.haystack_sessions):
            raise ValueError("haystack_dates and haystack_sessions differ in length")
        return self


def read(path: Path, kind: str) -> list[Conversation]:
    try:
        samples = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise DataError(f"cannot read {path}: {brief(str(error))}", "pass the data set's JSON file") from None
    conversations: list[Conversation] = []
    try:
        conversations += map(READERS[kind], samples if isinstance(samples, list) else [samples])
    except ValidationError as error:
        cause = f"sample {len(conversations) + 1} of {path} {_fault(error)}"
        raise DataError(cause, f"check that it is a {kind} file") from None
    return conversations


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"]).lstrip(".")
    if first["type"] == "missing":
        return f"has no field {field!r}"
    why = "it should be an object" if first["type"] == "model_type" else first["msg"].removeprefix("Value error, ")
    why = why.replace("Input", "it", 1).replace("String", "it", 1)
    return f"has {brief(json.dumps(first['input']), 40)} as {field!r}: {why}" if field else f"is malformed: {why}"


def _locomo(given: object) -> Conversation:
    """A shared photo is known by its caption, which becomes part of the turn."""
    sample, turns, positions = _Locomo.model_validate(given), list[Turn](), {}
    talk = sample.conversation
    names = sorted((key for key in talk if re.fullmatch(r"session_[0-9]{1,9}", key)), key=lambda key: int(key[8:]))
    sessions = _SESSIONS.validate_python({name: talk[name] for name in names})
    times = _SESSION_TIMES.validate_python({f"{name}_date_time": talk.get(f"{name}_date_time") for name in names})
    for (name, session), at in zip(sessions.items(), times.values(), strict=True):
        for turn in session:
            positions[_TURN.findall(turn.dia_id)[0]] = len(turns)
            photo = f" [photo: {turn.blip_caption}]" if turn.blip_caption else ""
            turns.append(Turn(turn.speaker, turn.text + photo, at, name))

    def questions() -> Iterator[Question]:
        for each in sample.qa:
            evidence = {positions[turn] for turn in _TURN.findall(" ".join(each.evidence)) if turn in positions}
            if evidence and each.answer is not None and (category := _CATEGORIES.get(each.category)):
                yield Question(each.question, each.answer, category, evidence)

    asked = list(questions())
    return Conversation(sample.sample_id, turns, asked, len(sample.qa) - len(asked))


def _longmemeval(given: object) -> Conversation:
    sample, turns, evidence = _LongMemEval.model_validate(given), list[Turn](), set()
    for number, (at, session) in enumerate(zip(sample.haystack_dates, sample.haystack_sessions, strict=True)):
        for turn in session:
            if turn.has_answer:
                evidence.add(len(turns))
            turns.append(Turn(turn.role, turn.content, at, str(number)))
    question = Question(sample.question, sample.answer, sample.question_type, evidence, sample.question_date)
    answerable = bool(evidence) and not sample.question_id.endswith("_abs")
    return Conversation(sample.question_id, turns, [question] * answerable, int(not answerable))


READERS: dict[str, Callable[[Any], Conversation]] = {"locomo": _locomo, "longmemeval": _longmemeval}
