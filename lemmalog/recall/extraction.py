"""Extractors that come with Lemmalog: one that reads the line protocol, and one that asks a language model."""

import hashlib
import reprlib
from collections import OrderedDict
from collections.abc import Iterator

from lemmalog.errors import Error, ModelError, brief
from lemmalog.memory import lines
from lemmalog.recall import prompt
from lemmalog.recall.arguments import check_integer
from lemmalog.recall.chat import Chat
from lemmalog.reports import Dropped, Extraction

_LEAST_CHUNK = 100
_ANSWERS_KEPT = 10_000


class LineExtractor:
    """Reads the line protocol, as `observe` does by itself, but takes "I" and "my ..." for the speaker."""

    def extract(self, text: str, speaker: str | None) -> Extraction:
        said = lines.read(text, speaker)
        return Extraction(list(said.statements), said.dropped)


class LLMExtractor:
    """Asks a model at an OpenAI-compatible endpoint. This needs the extra `llm`.

    A text is sent in parts of up to `chunk` characters. What each gave is kept in memory, so none is paid for twice.
    """

    def __init__(
        self,
        base_url: str,
        model: str,
        api_key: str | None = None,
        *,
        chunk: int = 4000,
        timeout: float = 120,
        retries: int = 2,
    ) -> None:
        self._chunk = check_integer(chunk, "chunk", _LEAST_CHUNK)
        self._chat = Chat(base_url, model, api_key, timeout, retries)
        self._known: OrderedDict[bytes, Extraction] = OrderedDict()

    def extract(self, text: str, speaker: str | None) -> Extraction:
        parts = [self._extract(chunk, speaker) for chunk in chunks(text, self._chunk) if chunk.strip()]
        statements = dict.fromkeys(tuple(statement) for part in parts for statement in part.statements)
        return Extraction(list(statements), [dropped for part in parts for dropped in part.dropped])

    def clear(self) -> None:
        self._known.clear()

    def _extract(self, chunk: str, speaker: str | None) -> Extraction:
        request = prompt.request(chunk, speaker)
        key = hashlib.sha256(request.encode()).digest()
        if known := self._known.get(key):
            return known
        reply, whole = self._chat.ask(prompt.INSTRUCTIONS, *prompt.EXAMPLE, request)
        if (found := prompt.read(reply, whole, chunk, speaker)) is None:
            cause = f"the model's reply has no statement about the text: {brief(self._chat.redact(reply), 80)!r}"
            raise ModelError(cause, "try again, or another model")
        if whole:
            self._known[key] = found
        if len(self._known) > _ANSWERS_KEPT:
            self._known.popitem(last=False)
        return found


def checked(found: object) -> Extraction:
    """What any extractor returned, with its statements in plain form."""
    fix = "return an Extraction with a list of statements, and one of `Dropped` lines"
    if not isinstance(found, Extraction):
        raise ModelError(f"the extractor returned {reprlib.repr(found)}", fix)
    if not (isinstance(found.dropped, list | tuple) and all(isinstance(each, Dropped) for each in found.dropped)):
        raise ModelError(f"the extractor's `dropped` is {reprlib.repr(found.dropped)}", fix)
    try:
        said = lines.read(found.statements)
    except Error as error:
        raise ModelError(f"the extractor's `statements` are malformed: {error.cause}", error.fix) from None
    return Extraction([tuple(each) for each in said.statements], [*said.dropped, *found.dropped])


def chunks(text: str, size: int) -> Iterator[str]:
    """Each ends with a paragraph, a sentence or a word, if it can."""
    start = 0
    while len(text) - start > size:
        ends = (text.rfind(mark, start + size // 2, start + size) for mark in ("\n\n", "\n", ". ", "\u3002", " "))
        stop = next((end + 1 for end in ends if end >= 0), start + size)
        yield text[start:stop]
        start = stop
    yield text[start:]
