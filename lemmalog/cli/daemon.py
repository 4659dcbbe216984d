"""The commands on a running daemon as a whole, but for `status`."""

import sys
import time
from pathlib import Path

import click

from lemmalog.address import is_tcp
from lemmalog.cli.printing import json_option, show
from lemmalog.cli.session import WAIT_SECONDS, Session, daemon_options
from lemmalog.client.launch import is_listening, is_open
from lemmalog.desk.replies import Reply
from lemmalog.errors import UnavailableError
from lemmalog.limits import MAX_SHARDS

_STOP_SECONDS = 40


@click.command()
@daemon_options
def stop(session: Session) -> None:
    """End the daemon, if it is running. The next command starts it again."""
    address = session.target().address
    if not (is_tcp(address) or is_listening(address)):
        click.echo(f"No daemon is running at {address}.")
        return
    with session.attach() as client:
        data = client.overview().get("data")
        client.stop_daemon()
    deadline = time.monotonic() + _STOP_SECONDS
    while not is_tcp(address) and (is_listening(address) or (data and is_open(Path(data)))):
        if time.monotonic() > deadline:
            raise UnavailableError(
                "the daemon is still running", "see its log, or whether a service manager restarts it"
            )
        time.sleep(0.01)
    click.echo("Stopping." if is_tcp(address) else "Stopped.")


@click.command()
@json_option
@daemon_options
def spaces(session: Session, as_json: bool) -> None:
    """List the daemon's spaces."""
    session.target().start()
    with session.attach() as client:
        names = client.spaces()
    show(Reply(names, names), as_json)


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="On a terminal, do not ask first.")
@json_option
@daemon_options
def drop_space(session: Session, name: str, yes: bool, as_json: bool) -> None:
    """Delete a space for good."""
    if sys.stdin.isatty() and not yes:
        click.confirm(f"Delete the space {name!r}?", abort=True)
    session.target().start()
    with session.attach() as client:
        facts = client.drop_space(name)
    show(Reply({"facts": facts}, [f"dropped {facts:,} facts"]), as_json)


@click.command()
@click.argument("name")
@click.argument("shards", type=click.IntRange(1, MAX_SHARDS))
@json_option
@daemon_options
def reshard(session: Session, name: str, shards: int, as_json: bool) -> None:
    """Spread a space over so many shards, by loading it anew."""
    session.target().start()
    with session.attach(WAIT_SECONDS) as client:
        client.reshard(name, shards)
    show(Reply({"shards": shards}, [f"{shards} shard{'s' * (shards > 1)}"]), as_json)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "lemmalog", "_LEMMALOG_COMPLETE", f"{shell}_source")
