"""The log of the daemon and its workers: a line for each event on standard error, JSON except on a terminal."""

import os
import sys
from contextlib import suppress

import structlog


class _Logger:
    """A log that cannot be written, on a full disk or to a closed pipe, must not stop the daemon."""

    def write(self, line: str) -> None:
        with suppress(OSError):
            os.write(2, f"{line}\n".encode(errors="backslashreplace"))

    debug = info = warning = error = exception = write


def configure(level: str) -> None:
    # Tracebacks are plain: the rich ones show local variables, which hold facts.
    renderer = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Logger(),
    )
