"""Takes what is being forgotten out of the text of an episode, and leaves the rest."""

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import lru_cache

from lemmalog.limits import MAX_TEXT
from lemmalog.memory import lines
from lemmalog.names import unaccented
from lemmalog.values import Triple, Value, spell

FORGOTTEN = "[forgotten]"
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7af\U00020000-\U0003134f"
_LETTER = re.compile(rf"[^\W_{_UNSPACED}]")
_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc", "'''")


@lru_cache(1 << 16)
def _plain(character: str) -> str:
    return unicodedata.normalize("NFC", unaccented(character)).casefold().translate(_APOSTROPHES)


def _flatten(text: str) -> str:
    return text.lower() if text.isascii() else "".join(map(_plain, text))


class Name:
    """Finds a name whatever its case, accents and separators, but not inside a longer word or number."""

    def __init__(self, name: Value) -> None:
        text = _flatten(str(name).strip()) or str(name)
        self.has_letters = any(map(str.isalpha, text))
        forms = (
            r"[\s_.-]*".join(map(re.escape, re.split(r"(?<=[^\W\d_])[\s_.-]+(?=\w)|\s+", form)))
            for form in {text, spell(text)[1:-1]}
        )
        before = (
            rf"(?:(?<!{_LETTER.pattern})|(?<=\\[nrt]))" * bool(_LETTER.match(text[0]))
            + r"(?<!\d[.,])" * text[0].isdigit()
        )
        after = f"(?!{_LETTER.pattern})" * bool(_LETTER.match(text[-1])) + r"(?![.,]\d)" * text[-1].isdigit()
        self._pattern = re.compile(f"{before}(?:{'|'.join(forms)}){after}")

    def is_in(self, text: str) -> bool:
        return self._pattern.search(_flatten(text)) is not None

    def is_all_of(self, text: str) -> bool:
        return self._pattern.fullmatch(_flatten(text.strip())) is not None

    def blot(self, text: str) -> str:
        if not (spans := [found.span() for found in self._pattern.finditer(_flatten(text))]):
            return text
        origins = [position for position, character in enumerate(text) for _ in _plain(character)]
        pieces, done = [], 0
        for start, stop in spans:
            pieces.append(text[done : origins[start]])
            done = origins[stop - 1] + 1
        return fitted(FORGOTTEN.join([*pieces, text[done:]]))


def blot_all(text: str) -> str:
    """Only the line breaks and spaces around it stay."""
    return text.replace(words, FORGOTTEN, 1) if (words := text.strip()) else text


def fitted(text: str) -> str:
    """A text that its marks have made too long gets short ones."""
    return text if len(text) <= MAX_TEXT else text.replace(FORGOTTEN, "█")


def redact(text: str, erased: Collection[Triple], kept: Collection[Triple], blot: Callable[[str], str]) -> str:
    """A line that states an erased fact goes whole, and one that states a kept fact stays. `blot` edits the others."""
    # A statement that came as a tuple was written with `show`, and need not read back.
    shown = {lines.show(*triple): triple for triple in (*kept, *erased)}
    pieces, prose = list[str](), list[str]()
    for line in lines.LINE_BREAK.split(text):
        try:
            triple = shown.get(re.sub(r"\[[0-9.e-]+\]-->", "-->", line, count=1)) or lines.parse(line).triple
        except lines.UnreadableError:
            triple = None
        if triple in erased or triple in kept:
            pieces += [blot("".join(prose)), FORGOTTEN if triple in erased else line]
            prose = []
        else:
            prose.append(line)
    return fitted("".join([*pieces, blot("".join(prose))]))
