"""`lemmalog serve` and `lemmalog keygen`."""

import os
from functools import partial
from pathlib import Path

import click

from lemmalog.address import data_folder, default_data, resolve
from lemmalog.cli.options import limit_options
from lemmalog.errors import UsageError
from lemmalog.limits import Limits
from lemmalog.workers import blank

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--listen",
    metavar="ADDRESS",
    multiple=True,
    help="Repeatable.  [default: $LEMMALOG_ADDRESS, or ipc://~/.lemmalog/daemon.sock]",
)
@click.option(
    "--data",
    metavar="DIR",
    help="The data folder.  [default: $LEMMALOG_DATA, or beside the socket, as ~/.lemmalog/daemon.data]",
)
@click.option("--in-memory", is_flag=True, help="Keep no data: spaces end with their worker.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    help="Processes to spread the spaces over.  [default: the cores, up to 4; with --ray, the nodes]",
)
@click.option("--ray", metavar="ADDRESS", help="Run the workers on this Ray cluster: `auto`, or its head's host:port.")
@click.option(
    "--idle-seconds",
    type=click.IntRange(0),
    default=900,
    show_default=True,
    help="Unload a space that nobody has used for so long; 0 for never.",
)
@click.option("--key", type=_FILE, help="For TCP: the daemon's key, from `lemmalog keygen`.")
@click.option("--access", type=_FILE, help="For TCP: the clients' keys and rights. SIGHUP reloads it.")
@click.option("--metrics", type=_FILE, help="Write Prometheus metrics to this file every 15 seconds.")
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info", show_default=True
)
@partial(limit_options, feeds=True)
def serve(
    listen: tuple[str, ...],
    data: str | None,
    in_memory: bool,
    workers: int | None,
    ray: str | None,
    idle_seconds: int,
    key: Path | None,
    access: Path | None,
    metrics: Path | None,
    log_level: str,
    limits: Limits,
) -> None:
    """Run the daemon until it is interrupted."""
    if in_memory and data is not None:
        raise UsageError("--in-memory and --data contradict each other", "pass one of them")
    addresses = [resolve(address) for address in listen or [None]]
    local = (workers or min(os.cpu_count() or 1, 4)) if ray is None else 0
    blanks = [blank.start() for _ in range(local)]  # whose imports then overlap these
    from lemmalog.daemon import serve as daemon

    folder = None if in_memory else data_folder(data) or default_data(*addresses)
    launched = blanks if ray is None else daemon.Ray(ray, workers)
    daemon.serve(addresses, folder, launched, limits, idle_seconds, log_level, key, access, metrics)


@click.command()
@click.argument("file", type=_FILE)
def keygen(file: Path) -> None:
    """Write a new key for a daemon or a client to FILE, and print its public half."""
    from lemmalog import keys

    click.echo(keys.generate(file).public.hex())
