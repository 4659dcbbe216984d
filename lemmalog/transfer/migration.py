"""A snapshot of the original as the contents of a space, and how what is current differs between the two."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import Any

from lemmalog.dataflow.graph import Graph
from lemmalog.errors import Error
from lemmalog.limits import FOREVER, Limits
from lemmalog.memory import lines
from lemmalog.memory.builtin import new_space, prelude
from lemmalog.memory.drafts import rows
from lemmalog.names import spelling
from lemmalog.proofs import show_fact
from lemmalog.space.space import Space
from lemmalog.tabular.records import about
from lemmalog.transfer import programs, snapshots
from lemmalog.transfer.parts import RUN, Input, Part
from lemmalog.transfer.programs import Program
from lemmalog.transfer.timelines import Timelines
from lemmalog.values import Row, Value, spell

# The original chose these policies by how a relation's name starts.
_MULTIVALUED = (
    *("evidence", "mentions", "located", "describes", "tag", "related_to", "depends_on", "owns", "calls", "part_of"),
    *("source", "cites", "symptom_of", "aka", "alias_of"),
)
_EXCLUSIVE = ("status", "phone", "address", "email", "version", "value_of", "current_value")
_WRITABLE = ("alias", "exclusive")
_NO_SOURCE = "Facts from a snapshot of the original Lemmalog, which did not record where they came from."

Claim = tuple[Row, Value, float]


class Migration:
    def __init__(self, file: Input, snapshot: snapshots.Snapshot, agent: str) -> None:
        self._file, self._snapshot, self._agent = file, snapshot, agent
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        self._lines: dict[str, int] = {}
        with about(file.path), closing(new_space(Graph(Limits()), False, 0)) as trial:
            self._timelines = Timelines(snapshot)
            self._programs = list(programs.convert(snapshot, trial))
            self._add_facts(trial)
            self._add_memory(self._declare_policies(trial))
        for program in self._programs:
            for relation, row in program.facts:
                self._claims[relation].append((row, program.number, 1.0))
        self.repairs = sorted(snapshot.repairs, key=lambda repair: repair["line"])

    def parts(self) -> Iterator[Part]:
        file = self._file
        yield "space", file.name, False, None, None
        for program in self._programs:
            yield "batch", file.place(program.line), program.number, program.text, False
        for relation, claims in self._claims.items():
            place = file.place(self._lines[relation]) if relation in self._lines else file.name
            for start in range(0, len(claims), RUN):
                yield "facts", place, relation, *zip(*claims[start : start + RUN], strict=True)

    def differences(self, current: Collection[Any], now: int) -> list[dict[str, Any]]:
        """Given the triples that are `current` in the space at the time `now`."""
        here = set(current)
        changed = here.intersection(edge.triple for edge in self._timelines.edges) ^ self._timelines.current()
        return [
            {"fact": lines.show(*triple), "current": triple in here}
            | {"reason": self._timelines.explain(triple, triple in here, now)}
            for triple in sorted(changed, key=lambda triple: (triple in here, str(triple)))
        ]

    def _add_facts(self, trial: Space) -> None:
        """Those of every relation but `edge`. One row of each shows whether this space can take it."""
        refusals: dict[tuple[str, int], str] = {}
        best: dict[tuple[str, Row, str], float] = {}
        for line, relation, confidence, sources, row in self._snapshot.facts:
            if relation == "edge":
                continue
            if (kind := (relation, len(row))) not in refusals:
                refusals[kind] = _refusal(trial, relation, row)
            if refusals[kind]:
                fact = show_fact(relation, row)
                self._snapshot.repair(line, "fact left out", f"`{fact}` is skipped: {refusals[kind]}")
                continue
            self._lines.setdefault(relation, line)
            for claim in ((relation, row, source) for source in sources or [self._agent]):
                best[claim] = max(best.get(claim, 0), confidence)
        for (relation, row, source), confidence in best.items():
            self._claims[relation].append((row, source, confidence))

    def _declare_policies(self, trial: Space) -> set[str]:
        """Keep the policies that the original read off a prefix. Returns the relations that are then exclusive."""
        exclusive = {str(name) for (name,) in rows(trial, "exclusive(R)")}
        exclusive.update(str(row[0]) for row, _, _ in self._claims.get("exclusive", ()))
        first = {edge.triple[1]: edge.line for edge in reversed(self._timelines.edges)}
        facts: list[tuple[str, Row]] = []
        for relation, line in sorted(first.items()):
            for policy, prefixes in (("multivalued", _MULTIVALUED), ("exclusive", _EXCLUSIVE)):
                plain = relation.isidentifier() and relation.islower()
                if plain and relation.startswith(prefixes) and relation not in (*prefixes, *exclusive):
                    facts.append((policy, (relation,)))
                    detail = f"`{relation}` was {policy} by how its name starts, and is now declared so"
                    self._snapshot.repair(line, "policy", detail)
        if facts:
            text = "# The policies that the original Lemmalog chose by the start of a relation's name.\n"
            text += "".join(f"{policy}({spell(row[0])}).\n" for policy, row in facts)
            number = max((program.number for program in self._programs), default=0) + 1
            self._programs.append(Program(1, number, text, facts))
        return exclusive | {str(row[0]) for policy, row in facts if policy == "exclusive"}

    def _add_memory(self, exclusive: set[str]) -> None:
        snapshot, claims = self._snapshot, self._claims
        events = self._timelines.events(exclusive)
        episodes = dict(snapshot.episodes)
        issued = max((int(name[2:]) for name in episodes), default=0)
        if orphans := [event.at for event in events if not event.episode]:
            issued += 1
            episodes[f"ep{issued}"] = snapshots.Episode(0, min(orphans), "", _NO_SOURCE)
        recorded: dict[str, int] = {}
        for order, event in enumerate(events, 1):
            name = event.episode or f"ep{issued}"
            recorded[name] = max(recorded.get(name, event.recorded), event.recorded)
            row = (*event.triple, event.at, int(event.ends), order, name, event.recorded, FOREVER)
            claims["observation"].append((row, name, event.confidence))
        for name, (_, at, speaker, text) in episodes.items():
            claims["episode"].append(((name, at, recorded.get(name, at), self._agent, speaker, "", text), name, 1.0))
        names = dict.fromkeys(name for event in events for name in event.triple[::2])
        claims["_spelling"] = [(spelt, "", 1.0) for spelt in map(spelling, names) if spelt]
        claims["_issued"] = [((issued, len(events)), "", 1.0)]


def _refusal(trial: Space, relation: str, row: Row) -> str:
    if relation in prelude().arities and relation not in _WRITABLE:
        return f"`{relation}` is built in"
    try:
        trial.apply([(relation, row, 1)], None, "trial")
        trial.commit()
    except Error as error:
        return error.cause
    return ""
