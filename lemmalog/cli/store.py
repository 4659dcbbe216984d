"""`lemmalog backup`, `restore` and `check`."""

import click

from lemmalog.address import data_folder, default_data, locate
from lemmalog.errors import StorageError
from lemmalog.storage import backup as backups
from lemmalog.tabular.fields import one_line

_data = click.option(
    "--data",
    metavar="DIR",
    default=lambda: data_folder(None) or default_data(),
    show_default="$LEMMALOG_DATA, or that of the default daemon",
    help="The data folder.",
)


def _show(verb: str, summaries: list[backups.Summary]) -> None:
    for summary in summaries:
        click.echo(one_line(f"{verb} {summary.space} at epoch {summary.epoch}"))


@click.command()
@click.argument("target")
@_data
def backup(target: str, data: str) -> None:
    """Copy a data folder, even one that is in use, to the new folder TARGET."""
    _show("Copied", backups.backup(locate(data), locate(target)))


@click.command()
@click.argument("source")
@_data
def restore(source: str, data: str) -> None:
    """Put the backup SOURCE into a data folder that has no spaces."""
    _show("Restored", backups.restore(locate(source), locate(data)))


@click.command()
@_data
def check(data: str) -> None:
    """Verify every file of a data folder or a backup. The exit code is 1 if any is damaged."""
    sound = True
    for path in backups.files(locate(data)):
        try:
            summary = backups.check(path)
            _show("Sound:", [summary] if summary else [])
        except StorageError as error:
            click.echo(one_line(f"Error: {error}"), err=True)
            sound = False
    if not sound:
        raise SystemExit(1)
