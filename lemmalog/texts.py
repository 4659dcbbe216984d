"""Results as compact lines, for a model or a person. The MCP server, the commands and the REPL all say the same."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from lemmalog.reports import Changes, Ending, Entry, Erasure, Observed, Retraction, Supposition
from lemmalog.results import Added, Answer, Batch, Cleared, Event
from lemmalog.times import show_time
from lemmalog.values import Row, Value, show_value

_MOST_ESCALATIONS, _MOST_LINES, _MOST_FACTS = 3, 5, 15


def triple(row: Sequence[Value]) -> str:
    return f"{show_value(row[0])} --{row[1]}--> {show_value(row[2])}"


def fact(relation: str, row: Row, confidence: float = 1.0) -> str:
    return f"{relation}({', '.join(map(show_value, row))}){weight(confidence)}"


def weight(confidence: float) -> str:
    return f" [{confidence:.3g}]" if confidence < 1 else ""


def event(happened: Event) -> str:
    if isinstance(happened, Cleared):
        return f"- (cleared {happened.relation})"
    return f"{'+' if isinstance(happened, Added) else '-'} {fact(happened.relation, happened.row, happened.confidence)}"


def in_order(answer: Answer) -> list[tuple[Row, float]]:
    """Numbers before text, so that pages and repeated calls agree."""
    rows = zip(answer, answer.confidences, strict=True)
    return sorted(rows, key=lambda each: [(isinstance(value, str), value) for value in each[0]])


def binding(columns: Sequence[str], row: Row, confidence: float = 1.0) -> str:
    pairs = ", ".join(f"{name}={show_value(value)}" for name, value in zip(columns, row, strict=True))
    return (pairs or "true") + weight(confidence)


def remarks(result: object) -> list[str]:
    """The warnings and faults of any result that has them."""
    warnings, faults = (getattr(result, name, ()) for name in ("warnings", "faults"))
    return [*_some("warning", warnings), *_some("fault", faults)]


def observed(result: Observed) -> Iterator[str]:
    counts = f"added={result.added} updated={result.updated} noop={result.noop} escalations={len(result.escalations)}"
    yield f"{counts} episode={result.episode} epoch={result.epoch}"
    yield from _some("superseded", map(triple, result.superseded))
    yield from _some("escalation", result.escalations, _MOST_ESCALATIONS)
    yield from chain(_some("dropped", result.dropped), _some("suggestion", result.suggestions))


def retraction(result: Retraction) -> Iterator[str]:
    yield f"retracted={result.retracted} epoch={result.epoch}"
    yield from _some("current again", map(triple, result.returned))
    yield from _correction(result)


def ending(result: Ending) -> Iterator[str]:
    yield f"ended={result.ended} epoch={result.epoch}"
    yield from _correction(result)


def installed(batch: Batch) -> str:
    return f"installed {batch.id}; " + ("lazy" if batch.lazy else f"backfill derived {batch.derived:+} facts")


def erasure(result: Erasure) -> Iterator[str]:
    counts = f"{result.erased} facts and {len(result.episodes)} episodes; {len(result.redacted)} episodes redacted"
    yield f"would erase {counts} (preview: nothing has changed)" if result.preview else f"erased {counts}"
    if result.spoken:
        more = f" and {len(result.spoken) - _MOST_FACTS:,} more" * (len(result.spoken) > _MOST_FACTS)
        episodes = ", ".join(result.spoken[:_MOST_FACTS]) + more
        yield f"spoken by it, so all text goes but the facts of others: {episodes}"
    if result.preview:
        yield from chain(_some("fact", result.facts, _MOST_FACTS), _some("redacts", result.passages))
    yield from _some("current again", map(triple, result.returned))
    yield from _some("still named by a rule", (f"{each.batch} {each.text}" for each in result.rules))
    yield from _some("related, and kept", map(show_value, result.related))


def entry(each: Entry) -> str:
    span = show_time(each.at) + (f" to {show_time(each.until)}" if each.until is not None else "")
    status = f"withdrawn {show_time(each.withdrawn)}" if each.withdrawn is not None else each.status
    said = "end of " * each.ends + triple((each.subject, each.relation, each.object)) + weight(each.confidence)
    return f"{span}  {said}  ({status}; {each.episode} by {show_value(each.agent)})"


def supposition(result: Supposition) -> Iterator[str]:
    """What comes after the goal's answers."""
    yield from _some("new answer", (binding(result.columns, row) for row in result.gained), _MOST_FACTS)
    yield from _some("lost answer", (binding(result.columns, row) for row in result.lost), _MOST_FACTS)
    yield from chain(_derived(result.changes), _some("dropped", result.dropped))


def _correction(result: Retraction | Ending) -> Iterator[str]:
    return chain(
        _derived(result.changes), _some("not found", map(triple, result.missing)), _some("dropped", result.dropped)
    )


def _derived(changes: Changes) -> Iterator[str]:
    """Without the timeline's own rows, and those whose confidence alone changed."""
    lost, gained = ({(each.relation, each.row): None for each in own} for own in (changes.retracted, changes.added))
    for label, own, other in (("no longer derived", lost, gained), ("now derived", gained, lost)):
        facts = (each for each in own if each not in other and each[0] not in ("edge", "current"))
        yield from _some(label, (fact(*each) for each in facts), _MOST_FACTS)
    if changes.omitted:
        yield f"({changes.omitted:,} further changes)"


def _some(label: str, items: Iterable[object], most: int = _MOST_LINES) -> Iterator[str]:
    listed = list(items)
    yield from (f"{label}: {item}" for item in listed[:most])
    if len(listed) > most:
        yield f"{label}: ({len(listed) - most:,} more)"
