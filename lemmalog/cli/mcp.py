"""`lemmalog mcp` and `lemmalog skill`."""

from functools import partial
from importlib import resources

import click

from lemmalog.cli.session import Session, embedder_option, space_options


@click.command()
@embedder_option
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="warning", show_default=True
)
@space_options
def mcp(session: Session, embedder: str | None, log_level: str) -> None:
    """Serve the memory to an MCP host, over standard input and output."""
    from lemmalog.desk.server import build  # the SDK is slow to import

    session = session._replace(agent=session.agent or "mcp")
    build(partial(session.connect, embedder=embedder), log_level.upper()).run()


@click.command()
def skill() -> None:
    """Print the agent skill, which teaches a model to use the MCP tools."""
    click.echo(resources.files("lemmalog.desk").joinpath("SKILL.md").read_bytes(), nl=False)
