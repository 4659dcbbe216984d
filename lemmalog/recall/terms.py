"""Text to search terms: without case or accents, stemmed as English, and in pairs where a script has no spaces."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

import Stemmer

_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# `\w` would split a word at the vowel signs of Indian scripts, so words are what is left between all else.
_BREAKS = r"\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\xd7\xf7\u060c\u061f\u0964\u0965\u2000-\u2bff\u3000-\u303f\u30fb\ufe00-\ufeff\U0001f000-\U0001faff"  # noqa: E501
_WORD = re.compile(rf"[^{_BREAKS}{_UNSPACED}]+|[{_UNSPACED}]+")
WRITTEN_WORD = re.compile(rf"[^{_BREAKS}{_UNSPACED}]{{1,60}}|[{_UNSPACED}]{{1,8}}")
"""For a text that is as it was written. No match is long."""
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
_GIVEN_NAMES = frozenset(["don", "will"])
_CAPITALISED = re.compile(r"[A-Z](?<!\w[A-Z])[A-Za-z]+\b(?!['\u2019][tT]\b)")
_AFTER_A_VERB = re.compile(r" (?:i|you|he|she|it|we|they|the|this|that|there|be|do)\b", re.IGNORECASE)
_MID_SENTENCE = re.compile(r"[\w,] \Z")
_SHOUTED = re.compile(r"[A-Z]{2} _|_ [A-Z]{2}")  # a word in capitals beside the one that `_` stands for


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


def stop_names(text: str) -> list[str]:
    """The stop words that are written as names, as in "Will is in IT", in lower case."""
    if text.islower():
        return []
    found, headline = [], text.istitle() and text.count(" ") > 1
    for match in _CAPITALISED.finditer(text):
        if (word := match[0].lower()) not in STOP_WORDS:
            continue
        before, after = text[max(match.start() - 3, 0) : match.start()], text[match.end() : match.end() + 7]
        if word in _GIVEN_NAMES and not _AFTER_A_VERB.match(after):
            named = True
        elif match[0].isupper():
            named = not _SHOUTED.search(f"{before}_{after}")
        else:
            named = not headline and bool(_MID_SENTENCE.search(before))
        if named:
            found.append(word)
    return found


def stop_names_asked(question: str) -> list[str]:
    """A question may lack its capitals, as "who is don" does. If it has only stop words, it is about the last."""
    own = words(question)
    if STOP_WORDS.issuperset(own):
        guessed = [*own[-1:], *(word for word in own if word in _GIVEN_NAMES and "t" not in own)]
    else:
        guessed = [word for word in own[-1:] if word in _GIVEN_NAMES]
    return [*stop_names(question), *guessed]


class Analyzer(dict[str, tuple[str, ...]]):
    """Maps a word to its terms. Each index has its own, so that the words go when the index does."""

    def __init__(self) -> None:
        self._stem = Stemmer.Stemmer("english", 0).stemWord

    def terms(self, text: str) -> list[str]:
        return self.terms_of(words(text), stop_names(text))

    def asked(self, question: str) -> list[str]:
        return self.terms_of(words(question), stop_names_asked(question))

    def terms_alone(self, word: str) -> list[str]:
        """Those that a word as it was written may have, whatever is around it."""
        own = words(word)
        return self.terms_of(own, () if word.islower() else own)

    def terms_of(self, own: Sequence[str], names: Iterable[str] = ()) -> list[str]:
        """A stop word that is among the `names` is a term too. It has a capital, unlike any stem."""
        return [*chain.from_iterable(map(self.__getitem__, own)), *(name.title() for name in names if name in own)]

    def __missing__(self, word: str) -> tuple[str, ...]:
        if _IS_UNSPACED(word):
            return *word, *map("".join, pairwise(word))
        if len(self) > _WORDS_KEPT:
            self.clear()
        self[word] = terms = () if word in STOP_WORDS else (self._stem(_BASES.get(word, word)),)
        return terms
