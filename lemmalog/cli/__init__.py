"""The `lemmalog` command. Each subcommand's module is imported only if it is needed, to keep starts short."""

from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from lemmalog.errors import ConflictError, Error, UnavailableError

# The commands of each module, under the headings of the help.
_SECTIONS = {
    "Front doors": {"mcp": "mcp skill", "repl": "repl", "ui": "ui"},
    "Writing": {
        "writing": "observe remember extract end retract forget canonicalize resolve rules rmrules apply set-clock"
    },
    "Reading": {
        "reading": "query count context why why-not evidence what-if history escalations batches schema dump changes "
        "explain watch"
    },
    "Files": {"transfer": "import export", "store": "backup restore check", "run": "run", "evaluate": "eval"},
    "The daemon": {"serve": "serve keygen", "status": "status", "daemon": "stop spaces drop-space reshard completion"},
}
_MODULES = {name: module for own in _SECTIONS.values() for module, names in own.items() for name in names.split()}
_OTHER_NAMES = {"query-deep": "query", "install": "rules", "install-rules": "rules", "uninstall": "rmrules"}
_EXIT_CODES = {UnavailableError: 3, ConflictError: 4}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _OTHER_NAMES.get(name := cmd_name.replace("_", "-"), name)
        module = vars(import_module(f"lemmalog.cli.{_MODULES[name]}")) if name in _MODULES else {}
        return next((each for each in module.values() if isinstance(each, click.Command) and each.name == name), None)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            ctx.fail(f"{error.format_message()} A command's options go after its name.")

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (ctx.resilient_parsing or self.get_command(ctx, args[0])):
            for close in get_close_matches(args[0], _MODULES, 1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean {close!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, modules in _SECTIONS.items():
            commands = (self.get_command(ctx, name) for names in modules.values() for name in names.split())
            with formatter.section(heading):
                formatter.write_dl([(str(each.name), each.get_short_help_str(200)) for each in commands if each])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            from lemmalog.tabular.fields import printable

            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(_EXIT_CODES.get(type(error), 1))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lemmalog")
def main() -> None:
    """A memory for LLM agents that is a deductive database."""
