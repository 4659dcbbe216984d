"""Recall as every interface offers it. The embedder, the extractor and the layout run here, in the client."""

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import resources
from typing import Any, Protocol

from lemmalog.client.memory import Fact, Facts, MemoryCalls
from lemmalog.client.requests import Call, Result
from lemmalog.errors import AccessError, Error, ModelError, UsageError
from lemmalog.limits import MAX_BUDGET
from lemmalog.recall import layout
from lemmalog.recall.arguments import check_counter, check_epoch, check_integer, check_positive
from lemmalog.recall.hits import Context, Hits, Unembedded
from lemmalog.reports import Erasure, Extraction, Observed, Remembered, Suggestion
from lemmalog.results import Commit
from lemmalog.times import Time, check_time
from lemmalog.values import Value, canonical, check_label


class Embedder(Protocol):
    name: str
    """Vectors are stored under it, so it must change when they would."""

    def embed(self, texts: Sequence[str]) -> Iterable[Iterable[float]]:
        """A vector for each text."""


class Extractor(Protocol):
    """It may also have a method `clear`, which `forget` calls to empty a cache."""

    def extract(self, text: str, speaker: str | None) -> Extraction: ...


def near_rules() -> str:
    """The rules for `near`, to install."""
    return resources.files("lemmalog.recall").joinpath("near.dl").read_text("utf-8")


class RecallCalls(MemoryCalls):
    def __init__(
        self, agent: str, embedder: Embedder | str | os.PathLike[str] | None, extractor: Extractor | None
    ) -> None:
        if isinstance(embedder, str | os.PathLike):
            from lemmalog.recall.embedding import OnnxEmbedder  # NumPy is slow to import

            embedder = OnnxEmbedder(embedder)
        if embedder is not None and not (hasattr(embedder, "embed") and isinstance(getattr(embedder, "name", 0), str)):
            raise UsageError("`embedder` has no `name` and `embed`", "pass the name of a model, or an Embedder")
        if extractor is not None and not hasattr(extractor, "extract"):
            raise UsageError("`extractor` has no `extract`", "pass an LLMExtractor, or another Extractor")
        self._agent, self._embedder, self._extractor = check_label(agent, "agent"), embedder, extractor

    def remember(
        self, text: str, ts: Time | None = None, speaker: str | None = None, thread: str | None = None
    ) -> Call[str]:
        """Keep a text as it is, for `context` to find. Returns the id of its episode."""
        return self._remember(text, ts, speaker, thread, pending=False)

    def observe(
        self, facts: Facts, ts: Time | None = None, *, speaker: str | None = None, thread: str | None = None
    ) -> Call[Observed]:
        """Record that these facts hold from `ts` on, which is now by default. An extractor finds them in any text."""
        if self._extractor is None or not isinstance(facts, str):
            return (yield from super().observe(facts, ts, speaker=speaker, thread=thread))
        return (yield from self.extract((yield from self._remember(facts, ts, speaker, thread, pending=True))))

    def extract(self, episode: str) -> Call[Observed]:
        """Observe what the extractor finds in an episode, at its time."""
        if self._extractor is None:
            raise UsageError("there is no extractor", "pass `extractor=` when you open the space")
        name, _, _, _, speaker, _, text = yield from self._perform("episode", Any, episode=episode)
        try:
            found: Extraction = yield partial(_run, "extractor", _extract, self._extractor, text, speaker or None)
        except Error as error:
            failure = ModelError(f"{error.cause}; the text is kept as {name}", f"{error.fix}, and call `extract`")
            failure.episode = name
            raise failure from error.__cause__
        arguments = {"source": name, "checksum": zlib.crc32(text.encode()), "facts": found.statements}
        observed: Observed = yield from self._perform("extracted", Observed, agent=self._agent, **arguments)
        observed.dropped += found.dropped
        return observed

    def pending(self) -> Call[list[str]]:
        """The episodes that were observed with an extractor, and still lack their facts."""
        return self._perform("pending", list[str])

    def forget(
        self,
        entity: Value | None = None,
        *,
        fact: Fact | None = None,
        episode: str | None = None,
        preview: bool = False,
    ) -> Call[Erasure]:
        """Erase an entity, a fact or an episode for good, history included. A `preview` only tells what would go."""
        if not preview:
            getattr(self._extractor, "clear", list)()
        return super().forget(entity, fact=fact, episode=episode, preview=preview)

    def context(
        self,
        query: str,
        budget_tokens: int = 1000,
        *,
        since: int | None = None,
        valid_at: Time | None = None,
        counter: Callable[[str], float] | None = None,
    ) -> Call[Context]:
        """The facts and episodes that bear most on a query, as a text of at most so many tokens."""
        budget = check_integer(budget_tokens, "budget_tokens", 1, MAX_BUDGET)
        since = None if since is None else check_epoch(since)
        counter = None if counter is None else check_counter(counter)
        room = budget * (layout.CHARACTERS_PER_TOKEN if counter is None else layout.WIDEST_TOKEN)
        arguments = {"query": query, "room": room, "since": since, "valid_at": check_time(valid_at, "valid_at")}
        model = vector = None
        if self._embedder:
            model, (_, question) = self._embedder.name, (yield from self._catch_up(query))
            [vector] = yield from self._embed([question])
        hits = yield from self._perform("search", Hits, model=model, vector=vector, **arguments)
        return layout.lay_out(hits, budget, since, counter)

    def embed(self) -> Call[int]:
        """Give every episode and name that lacks one a vector now, rather than at the next search. Returns how many."""
        return (yield from self._catch_up(""))[0]

    def similar(self, text: str, least: float = 0.3, most: int = 10) -> Call[dict[str, float]]:
        """The current entities whose names are closest to a text in meaning, with their cosines."""
        arguments = {"least": check_positive(least, "least", 1), "most": check_integer(most, "most", 1)}
        yield from self._catch_up(check_label(text, "text"))
        [vector] = yield from self._embed([text])
        return dict((yield from self._perform("similar", Any, model=self._model().name, vector=vector, **arguments)))

    def mention(self, session: Value, text: str, least: float = 0.3, most: int = 10) -> Call[dict[str, float]]:
        """Replace the facts `mentions(session, Entity)` by the entities that are `similar` to a text."""
        close = yield from self.similar(text, least, most)
        yield from self._perform("mention", Commit, agent=self._agent, session=canonical(session), entities=close)
        return close

    def suggest_aliases(self, least: float = 0.8) -> Call[list[Suggestion]]:
        """Pairs of current names that are close in meaning, and not aliases yet."""
        arguments = {"model": self._model().name, "least": check_positive(least, "least", 1)}
        yield from self._catch_up("")
        return list((yield from self._perform("suggest_aliases", list[Suggestion], **arguments)))

    def _remember(
        self, text: str, ts: Time | None, speaker: str | None, thread: str | None, pending: bool
    ) -> Call[str]:
        arguments = {"text": text, "ts": check_time(ts, "ts"), "speaker": speaker, "thread": thread, "pending": pending}
        return str((yield from self._perform("remember", Remembered, agent=self._agent, **arguments)).episode)

    def _model(self) -> Embedder:
        if self._embedder is None:
            raise UsageError("there is no embedder", "pass `embedder=` when you open the space")
        return self._embedder

    def _embed(self, texts: list[str]) -> Call[list[str]]:
        from lemmalog.recall.vectors import pack

        def embed(embedder: Embedder) -> list[str]:
            return [pack(vector) for vector, _ in zip(embedder.embed(texts), texts, strict=True)]

        return list((yield partial(_run, "embedder", embed, self._model())))

    def _catch_up(self, question: str) -> Call[tuple[int, str]]:
        """Also returns the form of a question to embed. A client that may only read makes do with what is stored."""
        count, model = 0, self._model().name
        while (todo := (yield from self._perform("unembedded", Unembedded, model=model, question=question))).texts:
            vectors = dict(zip(todo.texts, (yield from self._embed(todo.texts)), strict=True))
            try:
                yield from self._perform("store_vectors", Commit, model=model, vectors=vectors)
            except AccessError:
                break
            count += len(vectors)
        return count, todo.question


def _extract(extractor: Extractor, text: str, speaker: str | None) -> Extraction:
    from lemmalog.recall.extraction import checked  # which a client without an extractor can do without

    return checked(extractor.extract(text, speaker))


def _run(role: str, function: Callable[..., Result], *arguments: object) -> Result:
    try:
        return function(*arguments)
    except Error:
        raise
    except Exception as error:
        raise ModelError(f"the {role} failed with {type(error).__name__}: {error}", f"check the {role}") from error
