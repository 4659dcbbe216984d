"""Opens, serves and closes the feeds of a space."""

import reprlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.errors import LimitError, UsageError
from lemmalog.limits import MAX_GOALS
from lemmalog.space import feeds
from lemmalog.space.batches import Batches
from lemmalog.space.budgets import EXHAUSTION
from lemmalog.space.catalog import Catalog
from lemmalog.space.feeds import Entry, Feed
from lemmalog.space.goals import Bind, bound_goals
from lemmalog.space.replay import replay
from lemmalog.space.transactions import Transactions
from lemmalog.space.views import View


class Subscriptions:
    def __init__(
        self, graph: Graph, catalog: Catalog, transactions: Transactions, batches: Batches, tick: Callable[[bool], None]
    ) -> None:
        self._graph = graph
        self._catalog = catalog
        self._transactions = transactions
        self._batches = batches
        self._tick = tick
        self.feeds: dict[Feed, None] = {}

    def open(self, goals: list[str], bind: Bind | None, since: int | None, wake: Callable[[], object]) -> Feed:
        """A feed, which calls `wake` whenever it gets something to `take`."""
        limits = self._graph.budget.limits
        if not goals:
            raise UsageError("a subscription has no goal", "pass at least one")
        if len(goals) > MAX_GOALS:
            raise LimitError(f"a subscription has more than {MAX_GOALS:,} goals", "use variables to cover several")
        if len(self.feeds) >= limits.subscriptions:
            raise LimitError(f"the space has {len(self.feeds):,} subscriptions", "close some, or raise `subscriptions`")
        if since is not None and (type(since) is not int or since < 0):
            raise UsageError(f"`since` is {reprlib.repr(since)}", "pass an epoch, or None for a snapshot")
        parsed, constants = bound_goals(goals, bind, self._catalog)
        views = [View.of(goal, constants, self._catalog.prelude.inlined) for goal in parsed]
        feed = Feed(views, list(self._catalog.warnings(parsed)), limits.feed_buffer, wake)
        timed = self._batches.demand.is_timed(feed.names())
        self._transactions.commit()
        self._tick(timed)
        self._batches.check_readable(feed.names())
        self._batches.hold(feed.units(), True)
        self.feeds[feed] = None
        feeds.watch(feed, self._tables(feed))
        try:
            # The log lacks the ticks of the times when nothing read the clock.
            if since is None or timed or not self._resume(feed, since):
                feed.fall_behind()
                feed.stale = False
                feed.put(self._snapshot(feed))
        except BaseException:
            self.close(feed)
            raise
        self._transactions.tidy()
        return feed

    def take(self, feed: Feed) -> Entry | None:
        """The feed's next update, if it has one."""
        if feed.error:
            raise LimitError(feed.error.cause, feed.error.fix)
        if self._batches.suspended:
            self._batches.check_readable(feed.names())
        if feed.stale:
            self._transactions.commit()
            feed.stale = False
            return self._snapshot(feed)
        return feed.take()

    def close(self, feed: Feed) -> None:
        if feed in self.feeds:
            self._transactions.commit()
            del self.feeds[feed]
            self._release(feed)
            self._transactions.tidy()

    def end_running(self, error: LimitError) -> bool:
        """End the feeds whose goal the graph has just stopped. Returns whether there are any.

        Those that share a join only get one of their own, so that the next try shows which is to blame.
        """
        running = self._graph.running()
        blamed = [feed for feed in self.feeds if any(rule.text == running for rule in feed.rules())]
        for feed in blamed:
            if not self._set_apart(feed):
                self.close(feed)
                feed.error = error
                feed.wake()
        return bool(blamed)

    def restart_unreadable(self) -> None:
        """After a suspension: the feeds that it affects raise, and get a snapshot once it is lifted."""
        for feed in self.feeds:
            try:
                self._batches.check_readable(feed.names())
            except LimitError:
                feed.fall_behind()
                feed.wake()

    def restart_waiting(self) -> None:
        """After an erasure: the updates that wait may name what was erased, so their feeds get a snapshot instead."""
        for feed in self.feeds:
            if feed.entries:
                feed.fall_behind()

    def _release(self, feed: Feed) -> None:
        tables = self._tables(feed)
        feeds.unwatch(feed, tables)
        self._graph.loose.update(tables)
        self._batches.hold(feed.units(), False)

    def _set_apart(self, feed: Feed) -> bool:
        """Returns whether the feed shared a join, and now has its own."""
        if not any(view.apart for view in feed.views):
            return False
        apart = replace(feed, views=[view.apart() if view.apart else view for view in feed.views])
        try:
            self._batches.hold(apart.units(), True)
        except LimitError:
            return False
        self._release(feed)
        feed.views = apart.views
        feeds.watch(feed, self._tables(feed))
        return True

    def _tables(self, feed: Feed) -> list[Arrangement]:
        return [self._graph.table(view.relation) for view in feed.views]

    def _snapshot(self, feed: Feed) -> Entry:
        return feeds.snapshot(self._transactions.epoch, self._tables(feed), self._graph)

    def _resume(self, feed: Feed, since: int) -> bool:
        """Fill the feed with the epochs after `since`. Returns whether they could be had."""
        records = self._transactions.log.since(since) if since <= self._transactions.epoch else None
        if records is None or any(epoch in self._batches.suspended for each in records for epoch, *_ in each.installed):
            return False
        try:
            with closing(replay(records, self._graph, self._batches)) as epochs:
                for record, changed in epochs:
                    for own in feeds.changes(changed, self._graph, record.dropped, only=feed).values():
                        feed.put(Entry(record.epoch, own))
        except EXHAUSTION:
            return False
        return True
