"""Text in the line protocol. Unlike `observe`, an import takes every line or none."""

from collections.abc import Iterator

from lemmalog.errors import DataError
from lemmalog.memory import lines
from lemmalog.tabular.headers import quote
from lemmalog.tabular.records import Warn, about, open_text
from lemmalog.transfer.parts import Input, Options, Part, Said, episodes


def read(file: Input, options: Options, warn: Warn) -> Iterator[Part]:
    return episodes(file, _statements(file, options, warn))


def _statements(file: Input, options: Options, warn: Warn) -> Iterator[Said]:
    empty = True
    with about(file.path), open_text(file.path) as text:
        for line, content in enumerate(text, 1):
            said = lines.read(content := content.strip().removeprefix("\ufeff"))
            for statement in said.statements:
                empty = False
                yield Said(line, statement, content, options.ts)
            for dropped in said.dropped:
                cause = f"{quote([content])} is no statement: {dropped.reason}"
                if not options.skip_bad_lines:
                    raise DataError(cause, "correct or delete the line, or pass --skip-bad-lines", line)
                warn(f"{file.place(line)} is skipped: {cause}")
    if empty:
        warn(f"{file.name} has no statements")
