"""Takes what is being forgotten out of the text of an episode, and leaves the rest."""

import re
import unicodedata
from collections.abc import Callable, Collection

from lemmalog.memory import lines
from lemmalog.values import Triple, Value, spell

FORGOTTEN = "[forgotten]"


def mentions(name: Value) -> re.Pattern[str]:
    """Finds a name in any letter case, but not inside a longer word of a script that has spaces between words."""
    text = str(name)
    forms = (r"\s+".join(map(re.escape, form.split())) or re.escape(form) for form in {text, spell(text)[1:-1]})
    before, after = (_is_spaced(character) for character in (text[0], text[-1]))
    letter = r"[^\W_\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7af]"
    return re.compile(f"(?<!{letter})" * before + f"(?:{'|'.join(forms)})" + f"(?!{letter})" * after, re.IGNORECASE)


def _is_spaced(character: str) -> bool:
    unspaced = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
    return character.isalnum() and not unicodedata.name(character, "").startswith(unspaced)


def redact(text: str, erased: Collection[Triple], kept: Collection[Triple], blot: Callable[[str], str]) -> str:
    """A line that states an erased fact goes whole, and one that states a kept fact stays. `blot` edits the others."""
    # A statement that came as a tuple was written with `show`, and need not read back.
    shown = {lines.show(*triple): triple for triple in (*kept, *erased)}
    pieces, prose = list[str](), list[str]()
    for line in lines.LINE_BREAK.split(text):
        try:
            triple: Triple | None = (
                shown.get(re.sub(r"\[[0-9.e-]+\]-->", "-->", line, count=1)) or lines.parse(line).triple
            )
        except lines.UnreadableError:
            triple = None
        if triple in erased or triple in kept:
            pieces += [blot("".join(prose)), FORGOTTEN if triple in erased else line]
            prose = []
        else:
            prose.append(line)
    return "".join([*pieces, blot("".join(prose))])
