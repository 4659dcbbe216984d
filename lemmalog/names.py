"""What a client and a space must agree on about names: which relations are built in, and which spellings are alike."""

import unicodedata
import zlib

from lemmalog.values import Row, Value, is_numeral

BUILT_IN = frozenset(
    """alias alias_conflict aliased believed current current_canon edge entity episode escalating escalation exclusive
    maps_to multivalued observation same_as""".split()  # noqa: SIM905
)
_SEPARATORS = str.maketrans("", "", " \t_-.")


def fold(name: str) -> str:
    """What the spellings of a name have in common."""
    plain = (
        name if name.isascii() else (c for c in unicodedata.normalize("NFKD", name) if not "\u0300" <= c <= "\u036f")
    )
    return "".join(plain).casefold().translate(_SEPARATORS)


def spelling(name: Value) -> Row | None:
    """The row of `_spelling` by which other spellings find a name. Its key is a small integer, which takes no room."""
    if not isinstance(name, str) or is_numeral(name) or not any(map(str.isalpha, name)):
        return None
    return zlib.crc32(fold(name).encode()) >> 1, name
