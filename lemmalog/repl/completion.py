"""What Tab offers: commands, their options, relation names and batch ids."""

import re
from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from lemmalog.desk import pasted
from lemmalog.errors import Error
from lemmalog.repl import commands
from lemmalog.repl.state import State

_WITH_ATOMS = ("rule", "lazy", "+", "-", "?", "??", "why", "why not", "what if", "forget fact", "dump")


class Completions(Completer):
    def __init__(self, state: State) -> None:
        self._state = state

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor.lstrip()
        command, at = commands.find(typed)
        if command and command.name == "help" and typed[at:]:
            command, typed = None, typed[at:].lstrip()
        for name, each in commands.COMMANDS.items():
            if name.startswith(typed):
                yield Completion(name, -len(typed), display_meta=each.summary)
        if command is None or (typed.isalpha() and not typed[at:]) or '"' in re.sub(pasted.QUOTED, "", typed):
            return
        word = re.split(r"\W", typed)[-1]
        with suppress(Error):
            for text, note in self._candidates(command, typed[at : len(typed) - len(word)]):
                if text.startswith(word):
                    yield Completion(text, -len(word), display_meta=note)

    def _candidates(self, command: commands.Command, before: str) -> Iterator[tuple[str, str]]:
        memory = self._state.memory
        if command.name == "rm":
            yield from ((self._state.shown(batch.id), "") for batch in memory.batches())
        elif command.name in _WITH_ATOMS:
            opening = "" if command.name == "dump" else "("
            yield from ((name + opening, f"arity {arity}") for name, arity in sorted(memory.relations().items()))
        if re.fullmatch(r"(?:\s+[a-z-]+=\S+)*\s+", before):
            yield from ((f"{option}=", "option") for option in command.options)
