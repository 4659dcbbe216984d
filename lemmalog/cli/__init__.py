"""The `lemmalog` command."""

from typing import Any

import click

from lemmalog.cli.run import run
from lemmalog.cli.serve import serve
from lemmalog.errors import Error


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, commands=[run, serve], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lemmalog")
def main() -> None:
    """A memory for LLM agents that is a deductive database."""
