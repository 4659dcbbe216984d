"""The operations on a space of the daemon, as calls. Each but `drop_space` and `dump` rides out a restart."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from lemmalog.client.common import Change, batch_id, check_changes, check_seconds, goal_list
from lemmalog.client.feed import Feed
from lemmalog.client.memory import Bind, plain_bind, times
from lemmalog.client.recall import Embedder, Extractor, RecallCalls
from lemmalog.client.requests import Call, Request, ask, persist
from lemmalog.client.writes import Writer, pack_parts, split
from lemmalog.limits import check_shards
from lemmalog.protocol import messages, records
from lemmalog.results import Answer, Batch, Commit, Explanation, answer
from lemmalog.rows import Integers, Rows, check_rows
from lemmalog.times import Time, check_clock
from lemmalog.values import check_space_name


class Calls(RecallCalls):
    def __init__(
        self,
        space: str,
        agent: str,
        reconnect: float | None,
        embedder: Embedder | str | os.PathLike[str] | None = None,
        extractor: Extractor | None = None,
    ) -> None:
        super().__init__(agent, embedder, extractor)
        self._space = check_space_name(space)
        self._patience = check_seconds(reconnect, "reconnect")
        self._writer = Writer(self._space, self._patience)
        self._feeds: list[Feed] = []

    def open(self, bare: bool, clock: Time | None, shards: int, timeout: float | None) -> Call[None]:
        request = self._request("open", bare=bool(bare), clock=check_clock(clock), shards=check_shards(shards))
        yield from persist(partial(ask, request), check_seconds(timeout, "timeout"))

    def close(self) -> Call[None]:
        for feed in self._feeds:
            feed.abandon()
        for feed in self._feeds:
            if not (yield from feed.close()):
                return

    def install(self, text: str, lazy: bool = False) -> Call[Batch]:
        """Install a batch of rules and facts. `lazy` rules derive only what is asked for, when it is."""
        batch: dict[str, Any] = {"text": text, "lazy": bool(lazy)}
        return messages.decode_batch(batch | (yield from self._writer.write("install", **batch)))

    def uninstall(self, batch: Batch | str) -> Call[Commit]:
        """Remove a batch, and all that only it derived."""
        return messages.decode_commit((yield from self._writer.write("uninstall", batch=batch_id(batch))))

    def load(self, relation: str, rows: Rows, source: str | None = None, confidence: float = 1.0) -> Call[Commit]:
        """Assert an iterable of rows, or a 2-D NumPy integer array."""
        arguments = {
            "relation": relation,
            "source": self._agent if source is None else source,
            "confidence": confidence,
        }
        if isinstance(checked := check_rows(rows), Integers):
            arguments["rows"], chunks, width = (), checked.chunks, checked.width
        else:
            (arguments["rows"], chunks), width = split(checked), 0
        return messages.decode_commit((yield from self._writer.write("load", chunks, width, **arguments)))

    def apply(
        self,
        changes: Iterable[Change],
        source: str | None = None,
        *,
        only_if: str | None = None,
        unless: str | None = None,
        bind: Bind | None = None,
    ) -> Call[Commit]:
        """Assert and retract facts, in order and atomically, if `only_if` has an answer and `unless` has none."""
        check_changes(changes)
        inline, chunks = split(changes)
        guard = {"only_if": only_if, "unless": unless, "bind": plain_bind(bind)}
        write = self._writer.write("apply", chunks, None, changes=inline, source=source, agent=self._agent, **guard)
        return messages.decode_commit((yield from write))

    def query(
        self, goal: str, bind: Bind | None = None, *, valid_at: Time | None = None, known_at: Time | None = None
    ) -> Call[Answer]:
        """The rows that satisfy a goal: now, or at the time `valid_at`, by what was recorded until `known_at`."""
        request = self._request("query", goal=goal, bind=plain_bind(bind), **times(valid_at, known_at))

        def attempt() -> Call[Answer]:
            page = yield request
            result = answer([], [], page["columns"], page["epoch"], page["warnings"], messages.decode_faults(page))
            while True:
                result += page["rows"]
                result.confidences += messages.decode_confidences(page["rows"], page["confidences"])
                if page["cursor"] is None:
                    return result
                page = yield self._request("fetch", cursor=page["cursor"])

        return persist(attempt, self._patience)

    def count(
        self, goal: str, bind: Bind | None = None, *, valid_at: Time | None = None, known_at: Time | None = None
    ) -> Call[int]:
        """The number of rows that satisfy a goal."""
        return self._read("count", goal=goal, bind=plain_bind(bind), **times(valid_at, known_at))

    def import_parts(self, parts: Iterable[Sequence[Any]]) -> Call[Commit]:
        """Write these parts, which the wire specification defines, as one transaction."""
        write = self._writer.write("import", pack_parts(parts), None, agent=self._agent, parts=())
        return messages.decode_commit((yield from write))

    def dump(self, start: Callable[[dict[str, Any]], object], take: Callable[[Any], object]) -> Call[None]:
        """Give `start` the epoch and kind of the space, and then `take` each batch and run of claims of that epoch."""
        page = yield from self._read("dump")
        start({name: page[name] for name in ("epoch", "bare", "clock")})
        while page["cursor"] is not None:
            page = yield self._request("fetch", cursor=page["cursor"])
            for item in page["rows"]:
                take(item)

    def batches(self) -> Call[list[Batch]]:
        """The installed batches, oldest first."""
        return [messages.decode_batch(batch) for batch in (yield from self._read("batches"))]

    def relations(self) -> Call[dict[str, int]]:
        """The arity of each relation that has rules or facts."""
        return self._read("relations")

    def explain(self) -> Call[Explanation]:
        """The operator graph, with sizes and times."""
        return messages.decode_explanation((yield from self._read("explain")))

    def status(self) -> Call[dict[str, Any]]:
        """The epoch, sizes, subscriber lag, faults and suspended batches."""
        return {name: _listed(value) for name, value in (yield from self._read("status")).items()}

    def overview(self) -> Call[dict[str, Any]]:
        """The status of the daemon, and of each space that this client may read."""
        return self._read("overview")

    def spaces(self) -> Call[list[str]]:
        """The names of the daemon's spaces."""
        return list((yield from self._read("spaces")))

    def stop_daemon(self) -> Call[None]:
        """Have the daemon finish its requests and end."""
        return self._read("stop")

    def drop_space(self, name: str) -> Call[int]:
        """Delete a space, and return the number of base facts that it held."""
        yield from self._read("spaces")  # waits for the daemon; the drop itself cannot safely be sent twice
        return int((yield Request(check_space_name(name), "drop_space", {})))

    def reshard(self, name: str, shards: int) -> Call[None]:
        """Load a space anew with this number of shards. Its requests wait meanwhile."""
        request = Request(check_space_name(name), "reshard", {"shards": check_shards(shards)})
        yield from persist(partial(ask, request), self._patience)

    def subscribe(self, goals: tuple[str | Sequence[str], ...], bind: Bind | None, since: int | None) -> Call[Feed]:
        feed = Feed(self._request, self._patience, goal_list(goals), plain_bind(bind), since)
        yield from persist(feed.open, self._patience)
        self._feeds = [*(other for other in self._feeds if not other.closed), feed]
        return feed

    def _perform(self, operation: str, result: Any, **arguments: Any) -> Call[Any]:
        send = self._writer.write if operation in messages.WRITES else self._read
        return records.decode(result, (yield from send(operation, **arguments)))

    def _request(self, operation: str, **arguments: object) -> Request:
        return Request(self._space, operation, arguments)

    def _read(self, operation: str, **arguments: object) -> Call[Any]:
        return persist(partial(ask, self._request(operation, **arguments)), self._patience)


def _listed(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value
