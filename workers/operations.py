"""The requests that go to one space and get their result at once. Each is thin over an operation of `Space`."""

from dataclasses import asdict
from typing import Any

from lemmalog.errors import LimitError, ProtocolError
from lemmalog.limits import Limits
from lemmalog.memory.dumping import contents, describe
from lemmalog.memory.operations import perform
from lemmalog.protocol import messages, records
from lemmalog.space.batches import batch_id
from lemmalog.space.readers import viewpoint
from lemmalog.space.receipts import Summary
from lemmalog.space.space import Space
from lemmalog.values import check_label
from lemmalog.workers.handles import Cursor, Dump, Handles, Upload


class Operations:
    """A method for each operation, with the arguments that the wire specification gives it."""

    def __init__(self, handles: Handles, limits: Limits) -> None:
        self._handles = handles
        self._limits = limits

    def perform(self, space: Space, operation: str, arguments: dict[str, Any]) -> Any:
        if operation in messages.MEMORY:
            return records.encode(perform(space, operation, arguments))
        return getattr(self, "import_" if operation == "import" else operation)(space, **arguments)

    def summarize(self, space: Space, operation: str, result: Any) -> Summary:
        return records.summarize(result) if operation in messages.MEMORY else space.transactions.epoch

    def repeat(self, space: Space, summary: Summary, upload: str | None) -> object:
        """The result of a write that was applied before. What names facts, such as warnings and faults, is not kept."""
        if upload and upload in self._handles.all:
            self._claim(space, upload, ())
        if isinstance(summary, int):
            return {"id": batch_id(summary), "epoch": summary, "warnings": (), "faults": ()}
        return summary

    def install(self, space: Space, text: str, lazy: bool | None) -> object:
        return {name: value for name, value in asdict(space.install(text, bool(lazy))).items() if name != "text"}

    def uninstall(self, space: Space, batch: str) -> object:
        return messages.encode_commit(space.uninstall(batch))

    def stage(self, space: Space, upload: str | None, chunk: bytes, width: int | None) -> str:
        upload = upload or self._handles.keep(Upload(space, width))
        staged = self._handles.find(space, upload, Upload)
        staged.chunks.append(chunk)
        staged.size += len(chunk) + 64
        if sum(each.size for each in self._handles.uploads() if each.space is space) > self._limits.memory:
            staged.error = LimitError(
                f"the space's uploads have more than {self._limits.memory:,} bytes", "raise --max-memory"
            )
        if staged.error:
            self._handles.pop(upload)
            raise staged.error
        return upload

    def load(
        self, space: Space, relation: str, rows: Any, upload: str | None, source: str, confidence: float
    ) -> object:
        if upload is not None:
            staged = self._claim(space, upload, rows)
            staged.encode()
            if staged.rows is None:
                raise staged.error or ProtocolError("the upload holds changes, not rows", "stage it with a `width`")
            rows = staged.rows
        return messages.encode_commit(space.load(relation, rows, source, confidence))

    def apply(
        self, space: Space, changes: Any, upload: str | None, source: str | None, agent: str, **guard: Any
    ) -> object:
        if upload is not None and (changes := self._claim(space, upload, changes)).width is not None:
            raise ProtocolError("the upload holds rows, not changes", "stage it without a `width`")
        return messages.encode_commit(space.apply(changes, source, check_label(agent, "agent"), **guard))

    def import_(self, space: Space, agent: str, parts: Any, upload: str | None) -> object:
        if upload is not None and (parts := self._claim(space, upload, parts)).width is not None:
            raise ProtocolError("the upload holds rows, not parts", "stage it without a `width`")
        return messages.encode_commit(perform(space, "import_parts", {"agent": agent, "parts": parts}))

    def dump(self, space: Space) -> object:
        return describe(space) | {"cursor": self._handles.keep(Dump(space, contents(space)))}

    def query(self, space: Space, goal: str, bind: Any, **times: object) -> object:
        columns, rows, epoch, warnings, faults = space.query(goal, bind, viewpoint(**times))
        cursor = Cursor(space, rows)
        page, confidences, _ = cursor.page()
        return {
            "columns": columns,
            "epoch": epoch,
            "warnings": warnings,
            "faults": [asdict(fault) for fault in faults],
            "rows": page,
            "confidences": confidences,
            "cursor": None if cursor.is_done() else self._handles.keep(cursor),
        }

    def fetch(self, space: Space, cursor: str) -> object:
        dumping = isinstance(self._handles.all.get(cursor), Dump)
        found = self._handles.find(space, cursor, Dump) if dumping else self._handles.find(space, cursor, Cursor)
        page, confidences, _ = found.page()
        if found.is_done():
            self._handles.pop(cursor)
        return {"rows": page, "confidences": confidences, "cursor": None if found.is_done() else cursor}

    def count(self, space: Space, goal: str, bind: Any, **times: object) -> object:
        return space.query(goal, bind, viewpoint(**times), keep=False).rows

    def batches(self, space: Space) -> object:
        return [asdict(batch) for batch in space.batches()]

    def relations(self, space: Space) -> object:
        return space.relations()

    def explain(self, space: Space) -> object:
        return asdict(space.explain())

    def status(self, space: Space) -> object:
        return space.status()

    def _claim(self, space: Space, upload: str, tail: Any) -> Upload:
        staged = self._handles.find(space, upload, Upload)
        self._handles.pop(upload)
        staged.tail = tail
        return staged
