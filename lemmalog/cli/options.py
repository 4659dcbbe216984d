"""The options that set budgets and limits."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from lemmalog.limits import Limits


def limit_options(command: Callable[..., None], feeds: bool = False) -> Callable[..., None]:
    """Add an option `--max-NAME` for each field of `Limits`, and pass the command a `limits` argument.

    Those of subscriptions are offered only with `feeds`.
    """
    offered = [
        limit for limit in fields(Limits) if feeds or limit.name not in ("subscriptions", "history", "feed_buffer")
    ]

    @wraps(command)
    def with_limits(**options: Any) -> None:
        command(limits=Limits(**{limit.name: options.pop(f"max_{limit.name}") for limit in offered}), **options)

    decorated: Callable[..., None] = with_limits
    for limit in reversed(offered):
        name, default = f"--max-{limit.name.replace('_', '-')}", getattr(Limits(), limit.name)
        option = click.option(name, default=default, metavar="N", show_default=True, help=limit.metadata["help"])
        decorated = option(decorated)
    return decorated
