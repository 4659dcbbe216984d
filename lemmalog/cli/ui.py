"""`lemmalog ui`: serve the inspector."""

import signal
from contextlib import suppress

import click

from lemmalog.cli.session import Session, space_options

_RECONNECT_SECONDS = 2  # after which the page says that the daemon is away, and keeps trying


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: any free one]")
@click.option("--open", "launch", is_flag=True, help="Open the page in your browser.")
@space_options
def ui(session: Session, port: int, launch: bool) -> None:
    """Watch and question a space on a read-only local page."""
    from lemmalog.ui.server import Site

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        Site(port) as site,
        session.connect(create=False, reconnect=_RECONNECT_SECONDS) as client,
        suppress(KeyboardInterrupt),
    ):
        client.revive = None  # an open tab must not undo `lemmalog stop`
        click.echo(site.url)
        click.echo("Whoever has this address can read the space. Ctrl-C ends the inspector.", err=True)
        if launch:
            site.open_browser()
        site.serve(client, session.space)
