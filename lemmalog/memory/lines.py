"""The line protocol: `Subject --relation[confidence]--> Object`, one statement to a line."""

import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lemmalog.dataflow.kernels.costs import to_cost
from lemmalog.errors import DataError, Error, brief
from lemmalog.reports import Dropped
from lemmalog.values import Triple, Value, canonical, from_token, is_numeral, spell

DEFAULT_CONFIDENCE = 0.9
MAX_WORDS = 8
MAX_NAME = 1000
PRONOUNS = frozenset("i me my mine speaker they them he she it we you that".split())  # noqa: SIM905
_PRONOUN = f"(?i:{'|'.join(sorted(PRONOUNS))})"

LINE_BREAK = re.compile(r"(\r\n|[\r\n])")
_BLANK = " \t\u00a0\u200b\u200e\u200f\u2060\u3000\ufeff"
_DECORATION = re.compile(r"(?:(?:[-*+>\u2013\u2014]|\(?[0-9]{1,4}[.)]|\[[ xX]\])\s+(?!\s*--)|•\s*){0,4}")
_QUOTES = {'"': '"', "'": "'", "“": "”", "\u2018": "\u2019", "`": "`", "**": "**"}
_WRAPPERS = {"```": "```", '["': '"]', **_QUOTES}
_WORD_BREAK = re.compile(r"[\s-]+|(?<=[a-z])(?=[A-Z])")
_FIRST_PERSON = re.compile(r"(i|me|my|mine|myself|(?:the )?speaker)$|(?-i:my |My (?=[a-z]))", re.IGNORECASE)
_SENTENCE = re.compile(r"[:!?] ")
_STRAY_CONFIDENCE = re.compile(r"[\[(] ?(?:conf\w*[ :=]{0,3}[0-9.]+%?|[01]?\.[0-9]+) ?[\])]$", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
# A word that is no abbreviation, and a period: a number, a version, an address, a pronoun, or the end of a bracket.
_FULL_STOP = re.compile(rf"(?:.*[0-9%)\]]|(?>.* )?+(?>.+?(?:@|://)).*[\w/]|{_PRONOUN})\.")
_ABBREVIATION = re.compile(r"(?:\b(?i:inc|ltd|co|corp|bros|jr|sr|st|rd|ave|etc)|\.\w{0,2})\.$")
_QUOTE_IT = "put it in quotes if it is a name"

# Most names and relations are so plain that no rule of the protocol touches them: one match stands in for all those.
_NAME = rf"(?!{_PRONOUN}\b)[A-Za-z]\w{{0,99}}+(?:[ .@/'-]\w{{1,99}}+){{0,{MAX_WORDS - 1}}}+"
_RELATION = r"[a-z][a-z0-9_]{0,199}+"
_is_plain_name = re.compile(_NAME, re.ASCII).fullmatch
_is_plain_relation = re.compile(_RELATION).fullmatch
_plain_line = re.compile(rf"({_NAME}) --({_RELATION})(?:\[([0-9.]++\]))?--> ({_NAME})", re.ASCII).fullmatch


class Statement(NamedTuple):
    subject: Value
    relation: str
    object: Value
    confidence: float = DEFAULT_CONFIDENCE

    @property
    def triple(self) -> Triple:
        return self[:3]


class Lines(NamedTuple):
    text: str
    statements: list[Statement]
    dropped: list[Dropped]
    warnings: list[str]


_Middle = tuple[str, float, str]
"""A relation, a confidence, and the arrow that shows them."""


class UnreadableError(Exception):
    """The message is why a line is dropped."""


def read(facts: object, speaker: str | None = None) -> Lines:
    """Text, or else a list of lines and tuples. Those are taken as they are, and a bad one refuses them all.

    In a text, the `speaker` takes the place of the first person.
    """
    if not isinstance(facts, str):
        return _read_items(facts)
    lines = Lines(str(canonical(facts)), [], [], [])
    for number, line in enumerate(split(lines.text), 1):
        _read_line(line, number, lines, speaker)
    return lines


def parse(line: str, speaker: str | None = None) -> Statement:
    if not speaker and (plain := _plain_line(line)):
        first, relation, number, last = plain.groups()
        return Statement(first, relation, last, _confidence(number) if number else DEFAULT_CONFIDENCE)
    line = _DECORATION.sub("", line.strip().strip(_BLANK), 1).rstrip(",;")
    for opening, closing in _WRAPPERS.items() if line[:1] in "`[*'\"“\u2018" else ():
        inside = (wrapped := line.removesuffix("."))[len(opening) : -len(closing)]
        if wrapped.startswith(opening) and wrapped.endswith(closing) and closing not in inside:
            line = inside.strip()
    quoted = line.find(_QUOTES[line[0]], 1) if line[:1] in _QUOTES else 0
    start = line.find("--", quoted if line[quoted + 1 :].lstrip().startswith("--") else 0)
    end = line.find("-->", start + 2)
    if start < 0 or end < 0 or line[start - 1] == "<" or line.startswith(">", end + 3):
        raise UnreadableError("it is not `Subject --relation--> Object`")
    relation, bracket, number = line[start + 2 : end].strip("-").strip().partition("[")
    if "--" in relation:
        raise UnreadableError(f"it has `--` twice before the arrow; for the subject, {_QUOTE_IT}")
    confidence = _confidence(number) if bracket else DEFAULT_CONFIDENCE
    subject, object_ = _name(line[:start], "subject", speaker), _name(line[end + 3 :], "object", speaker)
    return Statement(subject, _relation(relation), object_, confidence)


def check_relation(name: object) -> str:
    try:
        return _relation(str(canonical(name)) if isinstance(name, str) else "")
    except UnreadableError as error:
        raise DataError(str(error), "pass a name such as works_at") from None


def _relation(text: str) -> str:
    if _is_plain_relation(text):
        return text
    name = _WORD_BREAK.sub("_", text.strip()).lower()
    if len(name) > 200 or not (name.strip("_") and f"_{name}".isidentifier()):
        raise UnreadableError("the relation is not 1 to 200 letters, digits and `_`")
    return name


def show(subject: Value, relation: Value, object_: Value, confidence: float = DEFAULT_CONFIDENCE) -> str:
    """The statement on one line. Names are quoted, with JSON escapes, unless they read back as they are."""
    return f"{show_name(subject)}{_arrow(relation, confidence)}{show_name(object_)}"


def show_name(name: Value) -> str:
    text = str(name)
    if _is_plain_name(text) or type(name) is int:
        return text
    try:
        plain = "--" not in text and _DECORATION.sub("", text, 1) == text and _name(text, "subject") == name
        plain = plain and not _has_full_stop(text)
    except UnreadableError:
        plain = False
    return text if plain else spell(name)


def _arrow(relation: Value, confidence: float) -> str:
    return f" --{relation}--> " if confidence == DEFAULT_CONFIDENCE else f" --{relation}[{confidence}]--> "


def split(text: str) -> list[str]:
    return LINE_BREAK.split(text)[::2] if "\r" in text else text.split("\n")


def _read_line(line: str, number: int, lines: Lines, speaker: str | None = None) -> None:
    try:
        lines.statements.append(said := parse(line, speaker))
    except UnreadableError as error:
        if line.strip(_BLANK).strip():
            lines.dropped.append(Dropped(number, brief(line), str(error)))
        return
    name = said.object
    if isinstance(name, str) and name[-1] in ".。" and line.rstrip().endswith(name) and not _ABBREVIATION.search(name):
        fix = "if that only ends the sentence, retract the line and observe it without"
        lines.warnings.append(f"line {number}: the name {spell(brief(name))} keeps its final period; {fix}")


def _read_items(items: Any) -> Lines:
    if not isinstance(items, Iterable) or isinstance(items, bytes | Mapping):
        raise DataError(f"{type(items).__name__} is not a list of statements", "pass lines of text, or tuples")
    lines, shown = Lines("", [], [], []), []
    middles: dict[tuple[str, float], _Middle] = {}
    for number, item in enumerate(items, 1):
        if isinstance(item, str):
            shown.append(str(canonical(item)))
            for line in split(shown[-1]):
                _read_line(line, number, lines)
            continue
        try:
            subject, (relation, confidence, arrow), object_ = _parts(item, middles)
        except Error as error:
            raise error.within(f"statement {number}") from None
        lines.statements.append(Statement(subject, relation, object_, confidence))
        shown.append(f"{show_name(subject)}{arrow}{show_name(object_)}")
    return Lines(str(canonical("\n".join(shown))), *lines[1:])


def _parts(item: object, middles: dict[tuple[str, float], _Middle]) -> tuple[Value, _Middle, Value]:
    """The tuples of a call share few relations and confidences, so `middles` keeps those that were checked."""
    fix = "pass (subject, relation, object), perhaps with a confidence"
    if not isinstance(item, (tuple, Sequence)) or len(item) not in (3, 4):
        raise DataError(f"{reprlib.repr(item)} is not a statement", fix)
    subject, object_ = canonical(item[0]), canonical(item[2])
    if subject == "" or object_ == "":
        raise DataError("a name is empty", fix)
    name, number = item[1], item[3] if len(item) == 4 else DEFAULT_CONFIDENCE
    if type(name) is not str or type(number) is not float or not (middle := middles.get((name, number))):
        to_cost(number)
        relation, confidence = check_relation(name), float(number)
        middle = middles[name, confidence] = relation, confidence, _arrow(relation, confidence)
    return subject, middle, object_


def _confidence(text: str) -> float:
    number = text.removesuffix("]").strip()
    if not text.endswith("]") or not is_numeral(number):
        raise UnreadableError("the confidence is not a number such as [0.8]")
    if not 0 < float(number) <= 1:
        raise UnreadableError("the confidence is not above 0 and at most 1")
    return float(number)


def _name(text: str, role: str, speaker: str | None = None) -> Value:
    name = text.strip().strip(_BLANK).replace("\u00a0", " ")
    if not speaker and _is_plain_name(name):
        return name
    inside = _unquoted(name)
    if role == "object" and inside is None and _has_full_stop(name):
        name = name[:-1]
    if speaker and (own := _FIRST_PERSON.match(inside or name)):
        name = speaker if own[1] else f"{speaker}'s {own.string[own.end() :]}"
    elif inside is not None:
        name = inside.strip()
    elif name.lower() in PRONOUNS:
        raise UnreadableError(f"the {role} is a pronoun; name who is meant, or {_QUOTE_IT}")
    elif "-->" in name:
        raise UnreadableError("it has several arrows; write one statement to a line")
    elif name[:1] in ('"', "“") and _QUOTES[name[0]] not in name[1:]:
        raise UnreadableError(f"the {role}'s quote is not closed")
    elif len(name.split()) > MAX_WORDS or (role == "subject" and _SENTENCE.search(name)):
        raise UnreadableError(f"the {role} reads like a sentence; {_QUOTE_IT}")
    elif name.endswith((")", "]")) and _STRAY_CONFIDENCE.search(name[-40:]):
        raise UnreadableError(f"the {role} ends in a confidence; write `--relation[0.8]-->`, or {_QUOTE_IT}")
    if not name:
        raise UnreadableError(f"the {role} is empty")
    if len(name) > MAX_NAME or _CONTROL.search(name):
        raise UnreadableError(f"the {role} has a control character, or more than {MAX_NAME:,} characters")
    return from_token(name)


def _has_full_stop(name: str) -> bool:
    """Whether it ends in a period that cannot be part of it."""
    return name.endswith(".") and _FULL_STOP.fullmatch(name) is not None


def _unquoted(name: str) -> str | None:
    opening = name[:2] if name.startswith("**") else name[:1]
    if (closing := _QUOTES.get(opening)) is None:
        return None
    inside, found, rest = name[len(opening) :].rpartition(closing)
    return inside if found and rest in ("", ".") and not (closing in inside and "-->" in inside) else None
