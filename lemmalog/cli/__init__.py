"""The `lemmalog` command. Each subcommand's module is imported only if it is needed, to keep starts short."""

from importlib import import_module
from typing import Any

import click

from lemmalog.errors import Error

_MODULES = {
    "mcp": "mcp",
    "repl": "repl",
    "ui": "ui",
    "import": "transfer",
    "export": "transfer",
    "run": "run",
    "serve": "serve",
    "status": "status",
    "keygen": "serve",
    "backup": "store",
    "restore": "store",
    "check": "store",
    "eval": "evaluate",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = vars(import_module(f"lemmalog.cli.{_MODULES[cmd_name]}")) if cmd_name in _MODULES else {}
        return next(
            (each for each in module.values() if isinstance(each, click.Command) and each.name == cmd_name), None
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lemmalog")
def main() -> None:
    """A memory for LLM agents that is a deductive database."""
