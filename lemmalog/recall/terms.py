"""Text to search terms: without case or accents, stemmed as English, and in pairs where a script has no spaces."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, pairwise

import Stemmer

_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# `\w` would split a word at the vowel signs of Indian scripts, so words are what is left between all else.
_BREAKS = r"\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\xd7\xf7\u060c\u061f\u0964\u0965\u2000-\u2bff\u3000-\u303f\u30fb\ufe00-\ufeff\U0001f000-\U0001faff"  # noqa: E501
_WORD = re.compile(rf"[^{_BREAKS}{_UNSPACED}]+|[{_UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_ACCENTS = re.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})
_WORDS_KEPT = 200_000

_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could d did
    didn do does doesn doing don during each for from had has have having he her here hers herself him himself his
    how i if in into is isn it its itself just ll m me more most my myself no nor not of off on once only or other
    our ours out over own re s same she should so some such t than that the their theirs them themselves then there
    these they this those through to too under until up ve very was wasn we were what when where which while who
    whom whose why will with would you your yours yourself
"""
_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children choose:chose,chosen come:came draw:drew,drawn drink:drank drive:drove,driven eat:ate,eaten
    fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten
    get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hear:heard hold:held keep:kept know:knew,known
    lead:led leave:left lose:lost make:made man:men mean:meant meet:met pay:paid person:people ride:rode,ridden
    run:ran say:said see:saw,seen sell:sold send:sent shoot:shot sing:sang,sung sit:sat sleep:slept
    speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam take:took,taken teach:taught tell:told
    think:thought throw:threw,thrown understand:understood wake:woke wear:wore,worn win:won woman:women
    write:wrote,written
"""
_BASES = {form: base for base, forms in (entry.split(":") for entry in _IRREGULAR.split()) for form in forms.split(",")}
STOP_WORDS = frozenset(_STOP_WORDS.split())


def words(text: str) -> list[str]:
    """A run of an unspaced script counts as one."""
    if not text.isascii():
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", plain).casefold().translate(_STROKES)
    return _WORD.findall(text.lower())


def pieces(text: str) -> list[str]:
    """The words, with each character of an unspaced script as one, so that a name can be found among them."""
    found = words(text)
    return found if text.isascii() else [piece for word in found for piece in (word if _IS_UNSPACED(word) else [word])]


class Analyzer(dict[str, tuple[str, ...]]):
    """Maps a word to its terms. Each index has its own, so that the words go when the index does."""

    def __init__(self) -> None:
        self._stem = Stemmer.Stemmer("english", 0).stemWord

    def terms(self, text: str) -> list[str]:
        return self.terms_of(words(text))

    def terms_of(self, own: Iterable[str]) -> list[str]:
        return list(chain.from_iterable(map(self.__getitem__, own)))

    def __missing__(self, word: str) -> tuple[str, ...]:
        if _IS_UNSPACED(word):
            return *word, *map("".join, pairwise(word))
        if len(self) > _WORDS_KEPT:
            self.clear()
        self[word] = terms = () if word in STOP_WORDS else (self._stem(_BASES.get(word, word)),)
        return terms
