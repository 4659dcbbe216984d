"""The log of the daemon and its workers: a line for each event on standard error, JSON except on a terminal."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

_LEVELS = ("debug", "info", "warning", "error")


class _Writer:
    """A log that cannot be written, on a full disk or to a closed pipe, must not stop the daemon."""

    def write(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, f"{line}\n".encode(errors="backslashreplace"))

    debug = info = warning = error = exception = write


class _Log:
    """structlog is a third of a process's start, so it is imported for the first event. A worker may have none."""

    def __init__(self) -> None:
        self.configure("info")
        self.debug, self.info = partial(self._emit, "debug"), partial(self._emit, "info")
        self.warning, self.error = partial(self._emit, "warning"), partial(self._emit, "error")
        self.exception: Callable[..., None] = partial(self._emit, "error", exc_info=True)

    def configure(self, level: str, **context: object) -> None:
        """Events below the level are dropped. The others all get the fields of `context`."""
        self._least, self._context = _LEVELS.index(level), context

    def _emit(self, level: str, event: str, **fields: object) -> None:
        if _LEVELS.index(level) >= self._least:
            getattr(self._logger, level)(event, **self._context | fields)

    @cached_property
    def _logger(self) -> Any:
        import structlog

        # Tracebacks are plain: the rich ones show local variables, which hold facts.
        renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
        steps = structlog.processors
        processors: list[Any] = [steps.add_log_level, steps.TimeStamper(fmt="iso"), steps.format_exc_info, renderer]
        return structlog.wrap_logger(_Writer(), processors).bind()


log = _Log()
