"""Which commands there are, and how a text is split into a command, its options and its argument."""

import re
from difflib import get_close_matches
from typing import NamedTuple

from lemmalog.desk import pasted
from lemmalog.errors import UsageError, brief
from lemmalog.repl import syntax

_TIMES = ("valid-at", "known-at")


class Command(NamedTuple):
    """An argument in square brackets is optional."""

    name: str
    argument: str
    summary: str
    options: tuple[str, ...] = ()

    @property
    def usage(self) -> str:
        return " ".join(filter(None, [self.name, *(f"[{each}=...]" for each in self.options), self.argument]))


GROUPS = {
    "Rules and facts": [
        Command("rule", "CLAUSES", "Install a batch of rules"),
        Command("lazy", "CLAUSES", "Install rules that derive only what is asked for"),
        Command("batches", "", "List the batches"),
        Command("rm", "ID", "Uninstall a batch"),
        Command("+", "ATOM [@CONF] [#SOURCE...]", "Assert a fact; MAX is 2^63-1"),
        Command("-", "ATOM [#SOURCE...]", "Retract a fact, or only these sources' claims"),
    ],
    "Questions": [
        Command("?", "GOAL", "Answer a goal", _TIMES),
        Command("??", "GOAL", "The same as ?", _TIMES),
        Command("why", "FACT", "Show a proof", _TIMES),
        Command("why not", "FACT", "Show where each rule fails", _TIMES),
        Command("what if", "CHANGE; ... ? GOAL", "Answer as if these changes were made", ("at",)),
        Command("dump", "[RELATION]", "List facts with their confidence and sources", _TIMES),
        Command("relations", "", "List the relations"),
        Command("explain", "", "Show the operator graph"),
    ],
    "Memory (a LINE is `Alice --works_at--> Acme`; alone, it is observed)": [
        Command("observe", "LINE", "Record that it holds", ("at", "speaker", "thread")),
        Command("end", "LINE", "Record that it stopped being true", ("at",)),
        Command("retract", "LINE", "Take it back as wrong", ("at",)),
        Command("remember", "TEXT", "Keep a text as an episode", ("at", "speaker", "thread")),
        Command("context", "QUESTION", "Recall what bears on a question", ("budget", "valid-at")),
        Command("history", "NAME", "List what was observed about a name", ("relation",)),
        Command("esc", "", "List the open conflicts"),
        Command("resolve", "SUBJECT REL [KEEP...]", "Keep these values, and end the others", ("at", "wrong")),
        Command("forget", "NAME", "Erase a name for good", ("preview",)),
        Command("forget fact", "FACT", "Erase a fact for good", ("preview",)),
        Command("forget episode", "ID", "Erase an episode for good", ("preview",)),
    ],
    "Time and the session": [
        Command("now", "[TIME]", "Show the clock, or set a manual one"),
        Command("valid-at", "[TIME]", "Ask what held then; alone, return to the present"),
        Command("known-at", "[TIME]", "Ask by what was known then; alone, likewise"),
        Command("run", "", "Show the epoch; every write derives at once"),
        Command("limit", "[LINES]", "Show or set the most rows of a reply; 0 for all"),
        Command("help", "[COMMAND]", "Show this, or a command's options"),
        Command("quit", "", "Leave, as does Ctrl-D"),
    ],
}
COMMANDS = {command.name: command for group in GROUPS.values() for command in group}
_ALIASES = {"?-": "?", "exit": "quit", "escalations": "esc", "whynot": "why not", "whatif": "what if"}
_SPELLINGS = {name: name for name in COMMANDS} | _ALIASES
_NAME = re.compile(
    "|".join(
        re.sub(r"(?<=\w)\\[ -](?=\w)", "(?:[ \t]+|[-_])", re.escape(name)) + r"(?!\S)" * name[0].isalpha()
        for name in sorted(_SPELLINGS, key=len, reverse=True)
    )
)
_BY_LETTERS = {re.sub(r"(?<=\w)[ -]", "", spelling): COMMANDS[name] for spelling, name in _SPELLINGS.items()}
_OPTION = re.compile(rf"\s*([a-z][a-z_-]*)=({pasted.QUOTED}|\S*)")
_DATALOG = ("rule", "lazy", "?", "??", "+", "-", "why", "why not")
_PROSE = ("remember", "context")
_BEFORE_LINES = ("observe", "end", "retract", "forget", "why", "remember")


class Call(NamedTuple):
    command: Command
    options: dict[str, str]
    text: str
    start: int
    """Where `text` is in what was entered."""

    def time(self, option: str = "at") -> int | None:
        return syntax.time(self.options[option]) if option in self.options else None

    def label(self, option: str) -> str | None:
        return str(syntax.value(self.options[option])) if option in self.options else None

    def flag(self, option: str) -> bool:
        if (given := self.options.get(option, "no")) not in ("yes", "no"):
            raise UsageError(f"`{option}` is `{brief(given)}`", f"write {option}=yes or {option}=no")
        return given == "yes"


def is_comment(entered: str) -> bool:
    return entered.lstrip()[:1] in ("", "#", "%")


def find(entered: str) -> tuple[Command | None, int]:
    """The command that a text starts with, and where its name ends. A name that an arrow follows is a subject."""
    found = _NAME.match(entered, len(entered) - len(entered.lstrip()))
    if found is None or re.match(r"\s+--[^>]*-->", entered[found.end() :]):
        return None, 0
    return _BY_LETTERS[re.sub(r"(?<=\w)[\s_-]+", "", found[0])], found.end()


def parse(entered: str) -> Call:
    command, at = find(entered)
    if command is None:
        _check_statement(entered.strip())
        command = COMMANDS["observe"]
    options = {}
    while command.options and (found := _OPTION.match(entered, at)):
        if (name := found[1].replace("_", "-")) not in command.options:
            if command.name in (*_DATALOG, *_PROSE) and not get_close_matches(name, command.options, cutoff=0.75):
                break  # a comparison, or prose
            raise UsageError(f"`{command.name}` has no option `{brief(name)}`", f"write `{command.usage}`")
        options[name], at = found[2], found.end()
    text = entered[at:].strip()
    if not command.argument or command.argument.startswith("[") or command.name == "rm":
        text = syntax.split(text, r"(?:^|\s)#")[0]
    if text and not command.argument:
        raise UsageError(f"`{command.name}` takes no argument", f"write `{command.usage}`")
    if not text and command.argument[:1].isalpha():
        raise UsageError(f"`{command.name}` needs an argument", f"write `{command.usage}`")
    if command.name not in _PROSE:
        _check_no_options(command, text)
    return Call(command, options, text, len(entered) - len(entered[at:].lstrip()))


def is_unfinished(entered: str) -> bool:
    """Whether the next line must belong to this command."""
    command, at = find(entered)
    if command is None:
        return False
    if command.name in ("rule", "lazy") and not pasted.code(entered[at:]):
        return True
    if command.name == "what if":
        return entered.rstrip().endswith((";", "?", ",", ":-"))
    return command.name in _DATALOG and not syntax.has_arrow(entered) and syntax.is_dangling(entered[at:])


def lacks_stop(entered: str) -> bool:
    """Whether this is a rule that the next line may add to."""
    command, at = find(entered)
    return command is not None and command.name in ("rule", "lazy") and not pasted.code(entered[at:]).endswith(".")


def _check_no_options(command: Command, text: str) -> None:
    """One that comes late would become a part of a name."""
    for word in syntax.words(pasted.code(text)):
        if (found := _OPTION.match(word)) and found[1].replace("_", "-") in command.options:
            raise UsageError(f"the option `{found[1]}` comes after the argument", f"write `{command.usage}`")


def _check_statement(text: str) -> None:
    """A misspelt `retract` before a line must not be observed as a part of its subject."""
    first, *others = text.split()
    if syntax.has_arrow(text):
        close = get_close_matches(first.lower(), _BEFORE_LINES, 1, 0.8)
        if close and others and not others[0].startswith("--"):
            fix = f"write `{close[0]}`, or put `observe` first if it is a part of the subject"
            raise UsageError(f"`{brief(first)}` is not a command", fix)
        return
    if ":-" in text:
        fix = "put `rule` before a rule"
    elif re.match(r"\w+\(", text):
        fix = "put `+` before a fact, and `?` before a goal"
    else:
        close = get_close_matches(first.lower(), COMMANDS, 1)
        fix = f"write `{close[0]}`, or see `help`" if close else "see `help`"
    raise UsageError(f"`{brief(first, 40)}` is not a command", fix)
