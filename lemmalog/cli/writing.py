"""The commands that write to a space."""

import json
import sys
from typing import Any

import click

from lemmalog import texts
from lemmalog.cli.printing import json_option, replying, replying_if_exists, show, text_argument, time_option
from lemmalog.cli.session import Session, space_options
from lemmalog.client.blocking import Client
from lemmalog.desk import replies
from lemmalog.desk.replies import Reply
from lemmalog.errors import DataError
from lemmalog.times import read_time

_ts = time_option("--ts", "Unix seconds or ISO 8601.  [default: now]")
_speaker = click.option("--speaker", metavar="NAME")
_thread = click.option("--thread", metavar="NAME", help="The conversation that it belongs to.")


@click.command()
@text_argument("facts")
@_ts
@_speaker
@_thread
@replying
def observe(mem: Client, **options: Any) -> Reply:
    """Record facts, one to a line: Subject --relation--> Object."""
    return replies.observe(mem, **options)


@click.command()
@text_argument("text")
@_ts
@_speaker
@_thread
@replying
def remember(mem: Client, **options: Any) -> Reply:
    """Keep a text verbatim, for `context` to find."""
    return replies.remember(mem, **options)


@click.command()
@click.argument("episodes", nargs=-1)
@click.option("--endpoint", metavar="URL", required=True, help="An OpenAI-compatible one.")
@click.option("--model", metavar="NAME", required=True)
@click.option("--api-key", envvar="LEMMALOG_API_KEY", show_envvar=True)
@json_option
@space_options
def extract(
    session: Session, episodes: tuple[str, ...], endpoint: str, model: str, api_key: str, as_json: bool
) -> None:
    """Have a model find the facts of episodes, by default the pending ones."""
    from lemmalog.recall.extraction import LLMExtractor

    with session.connect(extractor=LLMExtractor(endpoint, model, api_key)) as mem:
        for result in map(mem.extract, episodes or mem.pending()):
            show(Reply(result, texts.observed(result), texts.remarks(result)), as_json)


@click.command()
@text_argument("facts")
@_ts
@replying_if_exists
def end(mem: Client, **options: Any) -> Reply:
    """Record that facts are no longer true."""
    return replies.end(mem, **options)


@click.command()
@text_argument("facts")
@time_option("--ts", "A time in the spell to take back.  [default: the latest]")
@replying_if_exists
def retract(mem: Client, **options: Any) -> Reply:
    """Take back facts that were wrong."""
    return replies.retract(mem, **options)


@click.command()
@click.argument("entity", required=False)
@click.option("--fact", metavar="FACT")
@click.option("--episode", metavar="ID")
@click.option("--preview", is_flag=True, help="Only show what would go.")
@click.option("--yes", is_flag=True, help="On a terminal, do not ask first.")
@replying_if_exists
def forget(mem: Client, preview: bool, yes: bool, **target: Any) -> Reply:
    """Erase an entity, a fact or an episode for good."""
    if sys.stdin.isatty() and not (preview or yes):
        show(replies.forget(mem, preview=True, **target), as_json=False)
        click.confirm("Erase it?", abort=True)
    return replies.forget(mem, preview=preview, **target)


@click.command()
@text_argument("facts")
@replying
def canonicalize(mem: Client, facts: str) -> Reply:
    """Record aliases: Name --alias_of--> Canonical."""
    return replies.canonicalize(mem, facts)


@click.command()
@click.argument("subject")
@click.argument("relation")
@click.option("--keep", multiple=True, metavar="VALUE", help="Repeatable.  [default: all]")
@click.option("--wrong", is_flag=True, help="Retract the others, rather than end them.")
@_ts
@replying_if_exists
def resolve(mem: Client, keep: tuple[str, ...], **options: Any) -> Reply:
    """Settle an escalation."""
    return replies.resolve(mem, keep=list(keep), **options)


@click.command()
@text_argument("rules")
@click.option("--lazy", is_flag=True, help="Derive only what is asked for.")
@replying
def rules(mem: Client, rules: str, lazy: bool) -> Reply:
    """Install a batch of rules and facts."""
    return replies.install(mem, rules, lazy)


@click.command()
@text_argument("id")
@replying_if_exists
def rmrules(mem: Client, id: str) -> Reply:
    """Uninstall a batch."""
    return replies.uninstall(mem, id.strip())


@click.command()
@text_argument("changes")
@click.option("--source", metavar="NAME")
@click.option("--only-if", metavar="GOAL", help="Commit only if this has an answer.")
@click.option("--unless", metavar="GOAL", help="Commit only if this has none.")
@replying
def apply(mem: Client, changes: str, **options: Any) -> Reply:
    """Assert and retract plain facts, given as JSON: [["arc", [1, 2], 1]]."""
    try:
        parsed = json.loads(changes)
    except (ValueError, RecursionError) as error:
        raise DataError(f"the changes are not JSON: {error}", 'write [["relation", [1, "a"], 1], ...]') from None
    commit = mem.apply(parsed, **options)
    return Reply(commit, [f"epoch={commit.epoch}"], texts.remarks(commit))


@click.command()
@click.argument("time")
@replying
def set_clock(mem: Client, time: str) -> Reply:
    """Move a manual clock forward."""
    commit = mem.set_clock(read_time(time))
    return Reply(commit, [f"epoch={commit.epoch}"], texts.remarks(commit))
