"""Goals, facts and rules as they are pasted from a chat, a Prolog prompt or an earlier reply."""

import re
from collections.abc import Iterator

from lemmalog.errors import UsageError
from lemmalog.values import is_numeral, spell

QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'
_QUOTED_OR_COMMENT = re.compile(rf"{QUOTED}|[#%][^\n]*")
_FENCE = re.compile(r"^[ \t]*```[\w-]*[ \t\r]*$", re.MULTILINE)
_ATOM = re.compile(r"(\w+\(.*\))\.?(?: +\[[0-9.e-]+\])?", re.DOTALL)
# An argument in single quotes, or one of several words. Quoted texts and comments match only to be passed over.
_ARGUMENT = re.compile(
    rf"{_QUOTED_OR_COMMENT.pattern}|(?<=[(,])(?P<space>\s*+)"
    r"(?:'(?P<single>[^'\n]*+)'|(?P<bare>\w++(?:(?:[.@/]++|[ -])\w++)++\.?))(?=\s*[,)])"
)


def code(text: str) -> str:
    """Datalog without its comments, and with its quoted texts empty."""
    return _QUOTED_OR_COMMENT.sub(lambda found: '""' * found[0].startswith('"'), text).strip()


def unfenced(text: str) -> str:
    """The fences of code blocks become blank, so that lines keep their numbers."""
    return _FENCE.sub("", text)


def goal(text: str) -> str:
    text = _ARGUMENT.sub(lambda found: _quoted(found, found["single"]), _unwrapped(text))
    if "-->" in code(text):
        raise UsageError("a goal has no arrows", 'for `Ann --manager--> ?`, write current("Ann", manager, Who)')
    return text


def fact(text: str) -> str:
    """A fact has no variables, so its names may be bare, as replies print them: `owner(web-api, Ann Lee) [0.9]`."""
    text = _unwrapped(text)
    if not (atom := _ATOM.fullmatch(text)) or "-->" in code(text):
        return text
    return _ARGUMENT.sub(
        lambda found: _quoted(found, None if is_numeral(found["bare"] or "") else found["bare"] or found["single"]),
        atom[1],
    )


def bare_names(text: str) -> Iterator[str]:
    """The arguments that may be names in need of quotes, such as web-api, but also N-1."""
    return (found["bare"] for found in _ARGUMENT.finditer(text) if found["bare"])


def _unwrapped(text: str) -> str:
    text = unfenced(text).strip()
    if "`" not in (inside := text.strip("`")) and text.startswith("`") and text.endswith("`"):
        text = inside
    return text.removeprefix("?-").strip()


def _quoted(argument: re.Match[str], name: str | None) -> str:
    return argument[0] if name is None else argument["space"] + spell(name)
