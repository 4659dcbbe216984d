"""`lemmalog serve`."""

import os
from functools import partial

import click

from lemmalog.cli.options import limit_options
from lemmalog.limits import Limits


@click.command()
@click.option("--listen", metavar="ADDRESS", help="[default: $LEMMALOG_ADDRESS, or ipc://~/.lemmalog/daemon.sock]")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=min(os.cpu_count() or 1, 4),
    show_default=True,
    help="Processes to spread the spaces over.",
)
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info", show_default=True
)
@partial(limit_options, feeds=True)
def serve(listen: str | None, workers: int, log_level: str, limits: Limits) -> None:
    """Run the daemon until it is interrupted. Its spaces live in memory."""
    from lemmalog.daemon.serve import serve  # other commands need not wait for ZeroMQ and structlog

    serve(listen, workers, limits, log_level)
