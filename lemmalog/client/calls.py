"""The operations on a space of the daemon, as calls."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice

from lemmalog.client.common import Change, batch_id, check_changes, goal_list
from lemmalog.client.feed import Feed
from lemmalog.client.requests import Call, Request
from lemmalog.errors import Error
from lemmalog.protocol import codec, messages
from lemmalog.results import Answer, Batch, Commit, Explanation, answer
from lemmalog.rows import Integers, Rows, check_rows
from lemmalog.values import Value, check_label

_MOST_INLINE = 1000
_MOST_IN_CHUNK = 20_000


class Calls:
    def __init__(self, space: str, agent: str) -> None:
        self._space = messages.check_space_name(space)
        self._agent = check_label(agent, "agent")
        self._feeds: list[Feed] = []

    def _request(self, operation: str, **arguments: object) -> Request:
        return Request(self._space, operation, arguments)

    def open(self, bare: bool) -> Call[None]:
        yield self._request("open", bare=bool(bare))

    def close(self) -> Call[None]:
        for feed in self._feeds:
            yield from feed.close()

    def install(self, text: str) -> Call[Batch]:
        """Install a batch of rules and facts."""
        return messages.decode_batch((yield self._request("install", text=text)))

    def uninstall(self, batch: Batch | str) -> Call[Commit]:
        """Remove a batch, and all that only it derived."""
        return messages.decode_commit((yield self._request("uninstall", batch=batch_id(batch))))

    def load(self, relation: str, rows: Rows, source: str | None = None, confidence: float = 1.0) -> Call[Commit]:
        """Assert an iterable of rows, or a 2-D NumPy integer array."""
        checked = check_rows(rows)
        if isinstance(checked, Integers):
            content: dict[str, object] = {"upload": (yield from self._stage(checked.chunks)), "width": checked.width}
        else:
            content = yield from self._send_ahead("rows", checked)
        source = self._agent if source is None else source
        request = self._request("load", relation=relation, source=source, confidence=confidence, **content)
        return messages.decode_commit((yield request))

    def apply(self, changes: Iterable[Change], source: str | None = None) -> Call[Commit]:
        """Assert and retract facts, in order and atomically."""
        check_changes(changes)
        content = yield from self._send_ahead("changes", changes)
        return messages.decode_commit((yield self._request("apply", source=source, agent=self._agent, **content)))

    def query(self, goal: str, bind: Mapping[str, Value] | None = None) -> Call[Answer]:
        """The rows that satisfy a goal."""
        page = yield self._request("query", goal=goal, bind=_plain(bind))
        result = answer([], [], page["columns"], page["epoch"], page["warnings"], messages.decode_faults(page))
        while True:
            result += page["rows"]
            result.confidences += messages.decode_confidences(page["rows"], page["confidences"])
            if page["cursor"] is None:
                return result
            page = yield self._request("fetch", cursor=page["cursor"])

    def count(self, goal: str, bind: Mapping[str, Value] | None = None) -> Call[int]:
        """The number of rows that satisfy a goal."""
        return int((yield self._request("count", goal=goal, bind=_plain(bind))))

    def batches(self) -> Call[list[Batch]]:
        """The installed batches, oldest first."""
        return [messages.decode_batch(batch) for batch in (yield self._request("batches"))]

    def relations(self) -> Call[dict[str, int]]:
        """The arity of each relation that has rules or facts."""
        return dict((yield self._request("relations")))

    def explain(self) -> Call[Explanation]:
        """The operator graph, with sizes and times."""
        return messages.decode_explanation((yield self._request("explain")))

    def spaces(self) -> Call[list[str]]:
        """The names of the daemon's spaces."""
        return list((yield self._request("spaces")))

    def drop_space(self, name: str) -> Call[int]:
        """Delete a space, and return the number of base facts that it held."""
        return int((yield Request(messages.check_space_name(name), "drop_space", {})))

    def subscribe(
        self, goals: tuple[str | Sequence[str], ...], bind: Mapping[str, Value] | None, since: int | None
    ) -> Call[Feed]:
        feed = Feed(self._request, goal_list(goals), _plain(bind), since)
        yield from feed.open()
        self._feeds = [*(other for other in self._feeds if not other.closed), feed]
        return feed

    def _send_ahead(self, name: str, items: Iterable[object]) -> Call[dict[str, object]]:
        """The arguments that stand for the items: themselves if they are few, or else an upload of them."""
        remaining = iter(items)
        first = list(islice(remaining, _MOST_INLINE + 1))
        if len(first) <= _MOST_INLINE and (len(first) < 2 or len(codec.pack(first)) <= messages.PAGE_BYTES):
            return {name: first}
        return {name: (), "upload": (yield from self._stage(_chunks(chain(first, remaining))))}

    def _stage(self, chunks: Iterable[bytes]) -> Call[str | None]:
        upload = None
        try:
            for chunk in chunks:
                upload = yield self._request("stage", upload=upload, chunk=chunk)
        except Exception:
            if upload:
                with suppress(Error):
                    yield self._request("release", handle=upload)
            raise
        return upload


def _plain(bind: Mapping[str, Value] | None) -> object:
    return dict(bind) if isinstance(bind, Mapping) else bind


def _chunks(items: Iterable[object]) -> Iterator[bytes]:
    """The items as packed arrays of about a page each."""
    remaining = iter(items)
    while chunk := list(islice(remaining, _MOST_IN_CHUNK)):
        yield from _packed(chunk)


def _packed(chunk: list[object]) -> Iterator[bytes]:
    frame = codec.pack(chunk)
    if len(frame) <= codec.MAX_FRAME // 4 or len(chunk) == 1:
        yield frame
        return
    step = max(1, len(chunk) * messages.PAGE_BYTES // len(frame))
    del frame
    for start in range(0, len(chunk), step):
        yield from _packed(chunk[start : start + step])
