"""The commands that read a space."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from lemmalog import texts
from lemmalog.cli.printing import json_option, replying_if_exists, show, text_argument, time_option
from lemmalog.cli.session import Command, Session, embedder_option, space_options
from lemmalog.client.blocking import Client
from lemmalog.desk import pasted, replies, surveys
from lemmalog.desk.replies import Reply
from lemmalog.results import Added, Cleared, Update
from lemmalog.values import Value, from_token


def _bindings(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Value] | None:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write NAME=VALUE")
    return {name: from_token(value) for name, _, value in (pair.partition("=") for pair in pairs)} or None


_bind = click.option("--bind", multiple=True, metavar="NAME=VALUE", callback=_bindings, help="Give a variable a value.")
_valid_at = time_option("--valid-at", "What held at this time.")


def _times(command: Command) -> Command:
    return _valid_at(time_option("--known-at", "By what was recorded until this time.")(command))


@click.command()
@text_argument("goal")
@_bind
@_times
@replying_if_exists
def query(mem: Client, **options: Any) -> Reply:
    """Answer a goal, such as 'current("Alice", R, O)'."""
    return replies.query(mem, **options)


@click.command()
@text_argument("goal")
@_bind
@_times
@replying_if_exists
def count(mem: Client, goal: str, **options: Any) -> Reply:
    """Count the answers of a goal."""
    number = mem.count(pasted.goal(goal), **options)
    return Reply(number, [str(number)])


@click.command()
@text_argument("query")
@click.option("--budget", default=1000, show_default=True, help="In tokens.")
@click.option("--since", type=int, metavar="EPOCH", help="Add what has changed after it.")
@_valid_at
@embedder_option
@replying_if_exists
def context(mem: Client, query: str, **options: Any) -> Reply:
    """Recall what bears on a question."""
    return replies.context(mem, query, **options)


@click.command()
@text_argument("fact")
@_times
@replying_if_exists
def why(mem: Client, **options: Any) -> Reply:
    """Prove a fact. Exits with 1 if it does not hold."""
    return replies.why(mem, **options)


@click.command()
@text_argument("fact")
@_times
@replying_if_exists
def why_not(mem: Client, **options: Any) -> Reply:
    """Show how close each rule comes to a fact."""
    return replies.why_not(mem, **options)


@click.command()
@text_argument("fact")
@_times
@replying_if_exists
def evidence(mem: Client, **options: Any) -> Reply:
    """List the sources under a fact."""
    return replies.evidence(mem, **options)


@click.command()
@text_argument("goal")
@click.option("--facts", default="", metavar="LINES", help="To observe.")
@click.option("--retract", metavar="LINES")
@click.option("--end", metavar="LINES")
@click.option("--rules", metavar="RULES")
@_bind
@time_option("--ts", "When they are observed or end.  [default: now]")
@replying_if_exists
def what_if(mem: Client, **options: Any) -> Reply:
    """Answer a goal after changes that are not stored."""
    return replies.what_if(mem, **options)


@click.command()
@click.argument("entity")
@click.argument("relation", required=False)
@replying_if_exists
def history(mem: Client, **options: Any) -> Reply:
    """List all that was said of an entity."""
    return replies.history(mem, **options)


@click.command()
@replying_if_exists
def escalations(mem: Client) -> Reply:
    """List the open conflicts."""
    return replies.escalations(mem)


@click.command()
@replying_if_exists
def batches(mem: Client) -> Reply:
    """List the installed rules."""
    return replies.batches(mem)


@click.command()
@replying_if_exists
def schema(mem: Client) -> Reply:
    """Show the relations, their sizes and the rules."""
    return surveys.schema(mem)


@click.command()
@click.argument("relation", required=False)
@click.option("--pred", metavar="RELATION", help="The same as the argument.")
@replying_if_exists
def dump(mem: Client, relation: str | None, pred: str | None) -> Reply:
    """List the facts of a relation, or the current and derived ones."""
    return surveys.dump(mem, relation or pred)


@click.command()
@click.option("--since", default=0, metavar="EPOCH", show_default=True)
@replying_if_exists
def changes(mem: Client, since: int) -> Reply:
    """List the changes of facts after an epoch."""
    return surveys.changes(mem, since)


@click.command()
@replying_if_exists
def explain(mem: Client) -> Reply:
    """Show the operator graph, with sizes and times."""
    explanation = mem.explain()
    return Reply(explanation, str(explanation).splitlines())


@click.command()
@click.argument("goals", metavar="GOAL...", nargs=-1, required=True)
@_bind
@click.option("--since", type=int, metavar="EPOCH", help="Start after it, rather than with a snapshot.")
@json_option
@space_options
def watch(
    session: Session, goals: tuple[str, ...], bind: dict[str, Value] | None, since: int | None, as_json: bool
) -> None:
    """Print the answers of goals, and then each change, until interrupted."""
    goals = tuple(map(pasted.goal, goals))
    with (
        suppress(KeyboardInterrupt),
        session.connect(create=False) as mem,
        mem.subscribe(goals, bind=bind, since=since) as feed,
    ):
        show(Reply(None, (), texts.remarks(feed)), as_json=False)
        columns = {goal: _columns(goal, bind or {}) for goal in goals}
        for number, update in enumerate(feed):
            show(Reply(surveys.plain(update), _watched(update, columns, number == 0 and since is None)), as_json)


def _columns(goal: str, bind: dict[str, Value]) -> list[str]:
    from lemmalog.language.parser import parse_goal  # lark is slow to import

    return [name for name in map(str, parse_goal(goal).head.terms) if name not in bind]


def _watched(update: Update, columns: dict[str, list[str]], is_first: bool) -> Iterator[str]:
    """Answers as `query` prints them. Before the first snapshot there is nothing to clear."""
    yield f"epoch={update.epoch}"
    for event in update.events:
        goal = f"{event.goal}: " * (len(columns) > 1)
        if not isinstance(event, Cleared):
            sign = "+" if isinstance(event, Added) else "-"
            yield f"{sign} {goal}{texts.binding(columns[event.goal], event.row, event.confidence)}"
        elif not is_first:
            yield f"- {goal}(all answers)"
