"""Opens, serves and closes the feeds of a space. No transaction may be prepared meanwhile."""

import reprlib
from collections.abc import Callable
from contextlib import closing

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.errors import LimitError, UsageError
from lemmalog.limits import MAX_GOALS
from lemmalog.space import feeds
from lemmalog.space.budgets import EXHAUSTION
from lemmalog.space.catalog import Catalog
from lemmalog.space.clock import Clock
from lemmalog.space.feeds import Entry, Feed, View
from lemmalog.space.goals import Bind, bound_goals
from lemmalog.space.transactions import Transactions


class Subscriptions:
    def __init__(self, graph: Graph, catalog: Catalog, transactions: Transactions, clock: Clock) -> None:
        self._graph = graph
        self._catalog = catalog
        self._transactions = transactions
        self._clock = clock

    def open(self, goals: list[str], bind: Bind | None, since: int | None, wake: Callable[[], object]) -> Feed:
        """A feed, which calls `wake` whenever it gets something to `take`."""
        if not goals:
            raise UsageError("a subscription has no goal", "pass at least one")
        if len(goals) > MAX_GOALS:
            raise LimitError(f"a subscription has more than {MAX_GOALS:,} goals", "use variables to cover several")
        if since is not None and (type(since) is not int or since < 0):
            raise UsageError(f"`since` is {reprlib.repr(since)}", "pass an epoch, or None for a snapshot")
        parsed = bound_goals(goals, bind, self._catalog)
        views = [View.of(goal) for goal in parsed]
        feed = Feed(views, list(self._catalog.warnings(parsed)), self._graph.budget.limits.feed_buffer, wake)
        timed = any(view.timed for view in views)
        self._clock.catch_up(timed)
        self._transactions.change_views([rule for view in views for rule in view.rules], ())
        feeds.watch(feed, self._tables(feed))
        epoch = self._transactions.epoch
        # The history lacks the ticks of the times when nothing read the clock.
        if since is None or timed or not self._transactions.history.earliest <= since <= epoch:
            feed.put(self._snapshot(feed))
        else:
            self._resume(feed, since)
        self._transactions.tidy()
        return feed

    def take(self, feed: Feed) -> Entry | None:
        """The feed's next update, if it has one."""
        if feed.stale:
            feed.stale = False
            return self._snapshot(feed)
        return feed.take()

    def close(self, feed: Feed) -> None:
        tables = self._tables(feed)
        feeds.unwatch(feed, tables)
        self._graph.loose.update(tables)
        self._transactions.change_views((), [rule for view in feed.views for rule in view.rules])
        self._transactions.tidy()

    def _tables(self, feed: Feed) -> list[Arrangement]:
        return [self._graph.table(view.relation) for view in feed.views]

    def _snapshot(self, feed: Feed) -> Entry:
        return feeds.snapshot(self._transactions.epoch, self._tables(feed), self._graph.symbols)

    def _resume(self, feed: Feed, since: int) -> None:
        try:
            with closing(self._transactions.history.replay(since, self._graph)) as epochs:
                for past, changed in epochs:
                    for own in feeds.changes(changed, self._graph.symbols, past.dropped, only=feed).values():
                        feed.put(Entry(past.epoch, own))
        except EXHAUSTION:
            feed.fall_behind()
