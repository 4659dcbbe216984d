"""A worker without its socket: requests in, replies out. Each operation is thin over that of a `Space`."""

import reprlib
import secrets
import time
from collections.abc import Callable
from dataclasses import asdict
from itertools import chain
from typing import Any, TypeVar

import structlog
from lemmalog.protocol import codec, messages
from lemmalog.workers.handles import Caller, Cursor, Handle, Stream, Upload

from lemmalog.errors import Error, LimitError, UsageError
from lemmalog.limits import Limits
from lemmalog.rows import Integers
from lemmalog.space.space import Space
from lemmalog.values import check_label

Kind = TypeVar("Kind", bound=Handle)

_LATER = object()  # the result of a poll that waits
_log = structlog.get_logger()


class Service:
    """`send` takes the frames of a reply. Call `attend` at least once every `rest()` seconds."""

    def __init__(
        self, limits: Limits, send: Callable[[list[bytes]], object], timer: Callable[[], float] = time.monotonic
    ) -> None:
        self._limits = limits
        self._send = send
        self._timer = timer
        self._spaces: dict[str, Space] = {}
        self._instances: dict[Space, str] = {}
        self._last_epochs: dict[str, int] = {}
        """Of dropped spaces. A new one of the same name goes on from there, so `since` cannot mix them up."""
        self._handles: dict[str, Handle] = {}
        self._woken: dict[str, None] = {}
        self._due = 0.0

    def handle(self, route: bytes, header_frame: bytes, body: bytes) -> None:
        """Serve a request whose header the gateway has checked."""
        header = codec.decode_header(header_frame)
        caller = Caller(route, header.id)
        try:
            arguments = messages.check_arguments(header.operation, codec.unpack(body))
            result = self._dispatch(caller, header, arguments)
            reply = None if result is _LATER else codec.encode_reply(header.id, result)
        except Error as error:
            _log.debug("refused", space=header.space, operation=header.operation, error=type(error).__name__)
            reply = codec.encode_error(header.id, error)
        except Exception as error:
            _log.exception("failed", space=header.space, operation=header.operation)
            failure = Error(f"the worker failed with {type(error).__name__}", "report this, with the daemon's log")
            reply = codec.encode_error(header.id, failure)
        if reply:
            self._send([route, *reply])
        self._answer_woken()

    def rest(self) -> float:
        return max(self._due - self._timer(), 0)

    def attend(self) -> None:
        """Tick the clocks, answer the polls whose wait is over, and release what clients have abandoned."""
        now = self._timer()
        if now < self._due:
            return
        self._due = now + 1 - time.time() % 1
        for space in self._spaces.values():
            space.clock.tick()
        self._answer_woken()
        for name, handle in list(self._handles.items()):
            if isinstance(handle, Stream) and handle.waiter:
                if handle.deadline <= now:
                    self._answer(handle, [])
                else:
                    self._due = min(self._due, handle.deadline)
            elif handle.expires <= now:
                self._release(handle.space, name)

    def _dispatch(self, caller: Caller, header: codec.Header, arguments: dict[str, Any]) -> object:
        if header.operation == "open":
            return self._open(header.space)
        space = self._spaces[header.space]
        if header.operation == "drop_space":
            return self._drop(header.space)
        if header.operation == "poll":
            return self._poll(space, caller, **arguments)
        try:
            return getattr(self, f"_{header.operation}")(space, **arguments)
        finally:
            if space.transactions.prepared:
                space.transactions.commit()

    # Spaces

    def _open(self, name: str) -> object:
        if name not in self._spaces:
            space = self._spaces[name] = Space(self._limits, self._last_epochs.pop(name, -1) + 1)
            self._instances[space] = secrets.token_hex(8)
        return {"epoch": self._spaces[name].transactions.epoch}

    def _drop(self, name: str) -> int:
        space = self._spaces.pop(name)
        del self._instances[space]
        self._last_epochs[name] = space.transactions.epoch
        for key in [key for key, handle in self._handles.items() if handle.space is space]:
            if isinstance(handle := self._handles.pop(key), Stream):
                self._answer(handle, None)
        space.close()
        return space.facts()

    # Writes

    def _install(self, space: Space, text: str) -> object:
        return asdict(space.install(text))

    def _uninstall(self, space: Space, batch: str) -> object:
        return messages.encode_commit(space.uninstall(batch))

    def _stage(self, space: Space, upload: str | None, chunk: bytes) -> str:
        upload = upload or self._keep(Upload(space))
        staged = self._find(space, upload, Upload)
        staged.chunks.append(chunk)
        staged.size += len(chunk)
        if staged.size > self._limits.memory:
            del self._handles[upload]
            raise LimitError(f"an upload has more than {self._limits.memory:,} bytes", "raise --max-memory")
        return upload

    def _load(
        self,
        space: Space,
        relation: str,
        rows: Any,
        upload: str | None,
        width: int | None,
        source: str,
        confidence: Any,
    ) -> object:
        staged = self._claim(space, upload)
        everything = chain(staged.items(), rows or ()) if width is None else Integers(width, staged.drain())
        return messages.encode_commit(
            space.load(relation, everything, source, 1.0 if confidence is None else confidence)
        )

    def _apply(self, space: Space, changes: Any, upload: str | None, source: str | None, agent: str) -> object:
        if upload:
            changes = chain(self._claim(space, upload).items(), changes)
        return messages.encode_commit(space.apply(changes, source, check_label(agent, "agent")))

    # Reads

    def _query(self, space: Space, goal: str, bind: Any) -> object:
        asked, rows, epoch, faults = space.query(goal, bind)
        cursor = Cursor(space, rows)
        page, confidences, _ = cursor.page()
        return {
            "columns": asked.columns,
            "epoch": epoch,
            "warnings": asked.warnings,
            "faults": [asdict(fault) for fault in faults],
            "rows": page,
            "confidences": confidences,
            "cursor": None if cursor.is_done() else self._keep(cursor),
        }

    def _fetch(self, space: Space, cursor: str) -> object:
        found = self._find(space, cursor, Cursor)
        page, confidences, _ = found.page()
        if found.is_done():
            del self._handles[cursor]
        return {"rows": page, "confidences": confidences, "cursor": None if found.is_done() else cursor}

    def _count(self, space: Space, goal: str, bind: Any) -> int:
        return space.count(goal, bind)

    def _batches(self, space: Space) -> object:
        return [asdict(batch) for batch in space.batches()]

    def _relations(self, space: Space) -> object:
        return space.relations()

    def _explain(self, space: Space) -> object:
        return asdict(space.explain())

    # Feeds

    def _subscribe(self, space: Space, goals: Any, bind: Any, since: int | None, instance: str | None) -> object:
        name = secrets.token_hex(8)
        if instance not in (None, self._instances[space]):
            since = None
        feed = space.subscriptions.open(list(goals), bind, since, lambda: self._woken.setdefault(name))
        self._keep(Stream(space, feed), name)
        relations = [view.name for view in feed.views]
        return {
            "subscription": name,
            "instance": self._instances[space],
            "relations": relations,
            "warnings": feed.warnings,
        }

    def _poll(self, space: Space, caller: Caller, subscription: str, page: int, wait: float) -> object:
        if subscription not in self._handles:
            return None
        stream = self._find(space, subscription, Stream)
        self._answer(stream, [])  # a poll that the client gave up on
        if (updates := stream.page(page)) or not wait > 0:
            return updates
        stream.waiter, stream.deadline = caller, self._timer() + min(wait, messages.MAX_WAIT_SECONDS)
        self._due = min(self._due, stream.deadline)
        return _LATER

    def _answer_woken(self) -> None:
        while self._woken:
            stream = self._handles.get(self._woken.popitem()[0])
            if isinstance(stream, Stream) and stream.waiter:
                self._answer(stream, stream.page(stream.pages))

    def _answer(self, stream: Stream, result: object) -> None:
        if stream.waiter:
            self._send([stream.waiter.route, *codec.encode_reply(stream.waiter.id, result)])
            stream.waiter = None

    # Handles

    def _keep(self, handle: Handle, name: str | None = None) -> str:
        name = name or secrets.token_hex(8)
        handle.expires = self._timer() + messages.LEASE_SECONDS
        self._handles[name] = handle
        return name

    def _find(self, space: Space, name: str, kind: type[Kind]) -> Kind:
        handle = self._handles.get(name)
        if not isinstance(handle, kind) or handle.space is not space:
            fix = f"start again, and leave at most {messages.LEASE_SECONDS} seconds between its requests"
            raise UsageError(f"there is no {kind.__name__.lower()} {reprlib.repr(name)}", fix)
        self._keep(handle, name)
        return handle

    def _claim(self, space: Space, upload: str | None) -> Upload:
        if upload is None:
            return Upload(space)
        staged = self._find(space, upload, Upload)
        del self._handles[upload]
        return staged

    def _release(self, space: Space, handle: str) -> None:
        if handle in self._handles and self._handles[handle].space is space:
            released = self._handles.pop(handle)
            if isinstance(released, Stream):
                self._answer(released, None)
                space.subscriptions.close(released.feed)
