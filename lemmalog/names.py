"""What a client and a space must agree on about names: which relations are built in, and which spellings are alike."""

import unicodedata
import zlib

from lemmalog.values import Row, Value, is_numeral

BUILT_IN = frozenset(
    """alias alias_conflict aliased believed current current_canon edge entity episode escalating escalation exclusive
    maps_to multivalued observation same_as""".split()  # noqa: SIM905
)
_SEPARATORS = b" \t_-."


def whole(name: str, arity: int) -> str:
    """The goal that gives all of a relation. Its columns are X0, X1 and so on."""
    return f"{name}({', '.join(f'X{column}' for column in range(arity))})"


def episode_order(episode: str) -> tuple[int, str]:
    """Sorts the ids of episodes as they were given out: ep9 before ep10."""
    return len(episode), episode


def fold(name: str) -> str:
    """What the spellings of a name have in common."""
    return _folded(name).decode(errors="surrogatepass")


def spelling(name: Value) -> Row | None:
    """The row of `_spelling` by which other spellings find a name. Its key is a small integer, which takes no room."""
    if isinstance(name, str) and (name[:1].isalpha() or (any(map(str.isalpha, name)) and not is_numeral(name))):
        return zlib.crc32(_folded(name)) >> 1, name
    return None


def unaccented(text: str) -> str:
    """In NFKD."""
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not "\u0300" <= c <= "\u036f")


def _folded(name: str) -> bytes:
    """In UTF-8, from which separators are deleted several times faster than from text."""
    if not name.isascii():
        name = unaccented(name)
    return name.casefold().encode("utf-8", "surrogatepass").translate(None, _SEPARATORS)
