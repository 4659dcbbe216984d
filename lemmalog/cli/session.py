"""How a command reaches its space: the options that name it, and the connection."""

import getpass
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any, NamedTuple

import click

from lemmalog.address import is_tcp
from lemmalog.client.blocking import Client, attach, connect
from lemmalog.client.launch import Target
from lemmalog.errors import UsageError
from lemmalog.values import check_space_name

_DEFAULT_SPACE = "default"
WAIT_SECONDS = 30

_DAEMON_OPTIONS = [
    click.option("--address", metavar="ADDRESS", help="[default: $LEMMALOG_ADDRESS, or ipc://~/.lemmalog/daemon.sock]"),
    click.option("--data", metavar="DIR", help="Use the daemon of this data folder.  [default: $LEMMALOG_DATA]"),
    click.option("--key", metavar="FILE", envvar="LEMMALOG_KEY", help="For TCP: this client's key."),
    click.option("--server-key", metavar="KEY", envvar="LEMMALOG_SERVER_KEY", help="For TCP: the daemon's public key."),
]
_SPACE_OPTIONS = [
    click.option("--space", default=_DEFAULT_SPACE, envvar="LEMMALOG_SPACE", show_default=True, show_envvar=True),
    click.option("--agent", envvar="LEMMALOG_AGENT", show_envvar=True, help="Who writes.  [default: your user name]"),
    click.option("--bare", is_flag=True, help="If the space is new, make it plain Datalog."),
]

embedder_option = click.option(
    "--embedder", metavar="NAME", envvar="LEMMALOG_EMBEDDER", show_envvar=True, help="Rank by meaning too."
)

Command = Callable[..., Any]


class Session(NamedTuple):
    address: str | None
    data: str | None
    key: str | None
    server_key: str | None
    space: str = _DEFAULT_SPACE
    agent: str | None = None
    bare: bool = False

    def target(self) -> Target:
        return Target.find(self.address, self.data)

    def attach(self, timeout: float = 2) -> Client:
        """To a daemon that is running, with no space."""
        return attach(self.target().address, self.key, self.server_key, timeout)

    def check_space(self) -> None:
        """Refuse a space that does not exist. Connecting would make it, and a misspelt name would read as empty."""
        name, target = check_space_name(self.space), self.target()
        target.start()
        with self.attach(WAIT_SECONDS) as daemon:
            names = daemon.spaces()
        if name not in names:
            folded = {each.casefold(): each for each in names}
            close = get_close_matches(name.casefold(), folded, 1)
            choice = f"pass --space {folded[close[0]]!r}" if close else "see `lemmalog spaces`"
            cause = f"there is no space {name!r}" + " that this key may read" * is_tcp(target.address)
            raise UsageError(cause, f"{choice}, or write to {name!r} first")

    def connect(self, create: bool = True, **options: Any) -> Client:
        """The daemon is started if need be, now and for any later call but the poll of a subscription.

        The default space is made even without `create`, so that a new user's memory reads as empty.
        """
        if not create and self.space != _DEFAULT_SPACE:
            self.check_space()
        target, options = self.target(), options | {"key": self.key, "server_key": self.server_key}
        target.start()
        agent = self.agent or _user()
        client = connect(target.address, self.space, agent, bare=self.bare, timeout=WAIT_SECONDS, **options)
        client.revive = target.start
        return client


def daemon_options(command: Command, in_space: bool = False) -> Command:
    """Pass a command a `Session` as its first argument."""

    @wraps(command)
    def with_session(**options: Any) -> Any:
        return command(Session(**{name: options.pop(name) for name in Session._fields if name in options}), **options)

    decorated: Command = with_session
    for option in reversed([*(_SPACE_OPTIONS if in_space else ()), *_DAEMON_OPTIONS]):
        decorated = option(decorated)
    return decorated


def space_options(command: Command) -> Command:
    """The same, for a command that works in one space. Put it directly above the function."""
    return daemon_options(command, in_space=True)


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a user id without a name, as in a container
        return "agent"
