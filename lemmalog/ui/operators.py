"""The operator graph: what `explain` lists in order, with the edges that its labels imply."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from lemmalog.client.blocking import Client
from lemmalog.desk.advice import has_prelude
from lemmalog.errors import brief
from lemmalog.memory.builtin import prelude
from lemmalog.results import Arrangement, Operator

_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"?')
_ATOM = re.compile(r"([^\W\d]\w*)\s*\(")
_AGGREGATE = "aggregate of "
_MOST_NODES, _MOST_BATCHES, _LONGEST_BATCH = 300, 200, 20_000


def operators(client: Client) -> dict[str, Any]:
    explanation, batches = client.explain(), client.batches()
    builtin = {*prelude().arities, "now"} if has_prelude(client.relations()) else set()
    stored = {brief(each.relation): each for each in explanation.arrangements}
    strata = explanation.operators[:_MOST_NODES]
    owners = {name: position for position, stratum in enumerate(strata) for name in _tables(stratum)}

    def node(position: int, stratum: Operator) -> dict[str, Any]:
        title = _atoms(stratum.label)[0] if stratum.label.startswith(_AGGREGATE) else stratum.label
        reads = {owners[name] for name in _reads(stratum, owners) if name in owners}
        tables = [stored[name] for name in _tables(stratum) if name in stored]
        return (
            asdict(stratum)
            | _sizes(tables)
            | {
                "title": title,
                "builtin": title in builtin,
                "reads": sorted(each for each in reads if each < position),
            }
        )

    return {
        "nodes": [node(position, stratum) for position, stratum in enumerate(strata)],
        "total": len(explanation.operators),
        "batches": [
            {"id": each.id, "lazy": each.lazy, "text": each.text[:_LONGEST_BATCH], "length": len(each.text)}
            for each in batches[-_MOST_BATCHES:]
        ],
    }


def _tables(stratum: Operator) -> list[str]:
    return [stratum.label] if stratum.label.startswith(_AGGREGATE) else stratum.label.split(", ")


def _atoms(label: str) -> list[str]:
    return _ATOM.findall(_TEXT.sub("", label)) or [label]


def _reads(stratum: Operator, owners: dict[str, int]) -> Iterator[str]:
    for rule in stratum.inputs:
        aggregate = brief(_AGGREGATE + rule.label)
        if aggregate in owners and aggregate != stratum.label:
            yield aggregate
        else:  # the label of a long rule is cut, but its steps name the rest
            yield from _atoms(rule.label.partition(":-")[2])
            yield from (name for plan in rule.inputs for step in plan.inputs for name in _atoms(step.label))


def _sizes(tables: list[Arrangement]) -> dict[str, Any]:
    return {
        "rows": sum(table.rows for table in tables),
        "bytes": sum(table.bytes for table in tables),
        "indexes": [columns for table in tables for columns in table.indexes],
    }
