"""Erasure: finds the base facts that hold an entity, a fact or an episode, and has the space remove their traces."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from lemmalog.dataflow.kernels import inspection
from lemmalog.errors import UsageError
from lemmalog.language.parser import parse_program
from lemmalog.memory import lines
from lemmalog.memory.drafts import Episode, Observation, fold, spelling
from lemmalog.memory.facts import Fact, parse_fact
from lemmalog.memory.redaction import FORGOTTEN, mentions, redact
from lemmalog.proofs import show_fact
from lemmalog.reports import Erasure, Mention
from lemmalog.space.space import Edit, Space
from lemmalog.values import Row, Triple, Value, canonical, check_label, from_token


def forget(space: Space, entity: Any, fact: object, episode: Any, preview: bool = False) -> Erasure:
    """It reads base facts where they are stored, so that no suspended batch can stand in its way."""
    if [entity, fact, episode].count(None) != 2:
        raise UsageError("`forget` needs exactly one of `entity`, `fact` and `episode`", "pass one of them")
    space.clock.tick_to_write()
    plan = _Plan(space)
    if fact is not None:
        plan.add_fact(parse_fact(space, fact))
    elif episode is not None:
        plan.add_episode(check_label(episode, "episode"))
    else:
        plan.add_entity(canonical(entity))
    edits, erasure = plan.finish()
    re.purge()  # whose cache has the name
    if not preview:
        erasure.epoch, erasure.preview = space.erase(edits).epoch, False
    return erasure


def preview_forget(space: Space, entity: Any, fact: object, episode: Any) -> Erasure:
    return forget(space, entity, fact, episode, preview=True)


class _Plan:
    def __init__(self, space: Space) -> None:
        self._space, self._symbols = space, space.graph.symbols
        sealed = space.catalog.prelude.sealed
        self._plain = {name: table for name, table in space.catalog.written.items() if name not in sealed}
        self._observations: set[Observation] = set()
        self._facts: list[Fact] = []
        self._edits: list[Edit] = []
        self._erasure = Erasure(space.transactions.epoch)

    def add_entity(self, entity: Value) -> None:
        if not str(entity).strip():
            raise UsageError("the entity is empty", "pass its name")
        names, pattern = {entity, str(entity), from_token(str(entity))}, mentions(entity)
        self._observations |= {each for each in self._observed(names) if each.subject in names or each.object in names}
        self._facts += [Fact(name, row) for name in self._plain for row in self._naming(name, names)]
        if not (self._observations or self._facts):
            if "-->" in str(entity):
                raise UsageError("this is a fact, not an entity", "pass it as `fact`")
            if self._episodes([entity]):
                raise UsageError("this is the id of an episode, not an entity", "pass it as `episode`")
        going = set(self._facts)
        for name, table in self._plain.items():
            for row, confidence in inspection.facts_from(table, self._symbols, str(entity)):
                if (name, row) not in going:
                    self._edits += [
                        Edit([(name, row, -1)], str(entity), own=True),
                        Edit([(name, row, 1, confidence)], FORGOTTEN),
                    ]
        texts = [text for text in inspection.texts(self._symbols) if pattern.search(text)]
        blot = partial(pattern.sub, FORGOTTEN)
        self._redact(self._episodes(texts, labels=True), lambda _: blot, blot)
        self._report_rules(pattern)
        self._report_related(names, texts)

    def add_fact(self, fact: Fact) -> None:
        if fact.relation in self._plain and inspection.claims(self._plain[fact.relation], self._symbols, fact.row):
            self._facts.append(fact)
        if self._space.catalog.prelude.source and fact.relation in ("current", "edge", "observation", "alias"):
            triple = (fact.row[0], "alias_of", fact.row[1]) if fact.relation == "alias" else fact.row[:3]
            self._add_triple(*triple)
        elif not self._facts and self._space.catalog.program.defines(fact.relation):
            raise UsageError(f"nobody asserted this fact of `{fact.relation}`", "forget what `why` shows it to rest on")
        for batch in self._space.batches():
            for clause in parse_program(batch.text):
                if clause.is_fact and str(clause.head) == show_fact(*fact):
                    self._erasure.rules.append(Mention(batch.id, clause.text))

    def add_episode(self, episode: str) -> None:
        self._observations |= {each for each in self._observed([episode]) if each.episode == episode}
        for stored in self._episodes([episode]):
            self._edits.append(Edit([("episode", stored, -1)], episode))
            self._erasure.episodes.append(episode)
        for name, table in self._plain.items():
            claimed = [row for row, _ in inspection.facts_from(table, self._symbols, episode)]
            self._edits.append(Edit([(name, row, -1) for row in claimed], episode, own=True))
            self._erasure.facts += [show_fact(name, row) for row in claimed]

    def finish(self) -> tuple[list[Edit], Erasure]:
        names = {name for each in self._observations for name in (each.subject, each.object)}
        left = [each for each in self._observed(names) if each not in self._observations]
        unused = names.difference(name for each in left for name in (each.subject, each.object))
        triples = {each.triple for each in self._observations}.difference(each.triple for each in left)
        triples |= {(row[0], "alias_of", row[-1]) for name, row in self._facts if name == "alias" and row}
        gone = [*self._facts, *(("observation", each) for each in self._observations)]
        if self._space.catalog.prelude.source:
            gone += [
                *(("_spelling", row) for row in map(spelling, unused) if row),
                *(("_accepted", t) for t in triples),
            ]
        said = (lines.show(*each.triple) for each in self._observations)
        erasure = self._erasure
        erasure.facts = sorted({*erasure.facts, *said, *(show_fact(*fact) for fact in self._facts)})
        erasure.erased = len(erasure.facts)
        return [Edit([(name, row, -1) for name, row in gone], ""), *self._edits], erasure

    def _add_triple(self, subject: Value, relation: Value, object_: Value) -> None:
        self._observations |= {
            each for each in self._observed([object_]) if each.triple == (subject, relation, object_)
        }
        if "" in (subject, object_):
            return
        sources, of_subject, of_object = (
            {each.episode for each in self._observations},
            mentions(subject),
            mentions(object_),
        )

        def blot(episode: Episode) -> Callable[[str], str]:
            """Prose gives the fact away if it is its source, or has both of its names."""
            telling = episode.id in sources or of_subject.search(f"{episode.speaker}\n{episode.text}")
            return partial(of_object.sub, FORGOTTEN) if telling else str

        texts = [text for text in inspection.texts(self._symbols) if of_object.search(text)]
        self._redact(self._episodes(texts, labels=True), blot, str)

    def _redact(
        self, episodes: list[Episode], blot: Callable[[Episode], Callable[[str], str]], relabel: Callable[[str], str]
    ) -> None:
        erased: defaultdict[str, set[Triple]] = defaultdict(set)
        kept: defaultdict[str, set[Triple]] = defaultdict(set)
        for each in self._observed([episode.id for episode in episodes]):
            (erased if each in self._observations else kept)[each.episode].add(each.triple)
        for old in sorted(episodes, key=lambda episode: (len(episode.id), episode.id)):
            labels = map(relabel, (old.agent, old.speaker, old.thread))
            new = (*old[:3], *labels, redact(old.text, erased[old.id], kept[old.id], blot(old)))
            if new != old:
                self._edits.append(Edit([("episode", old, -1), ("episode", new, 1)], old.id))
                self._erasure.redacted.append(old.id)

    def _report_rules(self, pattern: re.Pattern[str]) -> None:
        """A batch that names it only in a comment is reported by those lines."""
        for batch in self._space.batches():
            if pattern.search(batch.text):
                clauses = [clause.text for clause in parse_program(batch.text) if pattern.search(clause.text)]
                found = clauses or filter(pattern.search, batch.text.splitlines())
                self._erasure.rules += [Mention(batch.id, text) for text in found]

    def _report_related(self, names: set[Value], texts: Iterable[str]) -> None:
        """The other names that stay, though they are its aliases, are spelt like it, or contain it."""
        folded = {fold(str(name)) for name in names} - {""}
        candidates: set[Value] = {
            *texts,
            *(t for t in inspection.texts(self._symbols) if len(t) <= lines.MAX_NAME and fold(t) in folded),
        }
        candidates.update(
            name for each in self._observations if each.relation == "alias_of" for name in each.triple[::2]
        )
        candidates.update(name for relation, row in self._facts if relation == "alias" for name in row)
        left = [each.triple for each in self._observed(candidates) if each not in self._observations]
        going = set(self._facts)
        rows: list[Row] = [
            row for name in self._plain for row in self._naming(name, candidates) if (name, row) not in going
        ]
        self._erasure.related = sorted(
            candidates.intersection(value for row in (*left, *rows) for value in row), key=str
        )

    def _naming(self, name: str, values: Iterable[Value]) -> list[Any]:
        table = self._space.catalog.written.get(name)
        return inspection.facts_naming(table, self._symbols, values) if table else []

    def _observed(self, values: Iterable[Value]) -> list[Observation]:
        return (
            [] if "observation" in self._plain else [Observation(*row) for row in self._naming("observation", values)]
        )

    def _episodes(self, values: list[Any], labels: bool = False) -> list[Episode]:
        """Those with one of these ids or, with `labels`, with one of these values anywhere."""
        found = [] if "episode" in self._plain else [Episode(*row) for row in self._naming("episode", values)]
        return found if labels else [episode for episode in found if episode.id in values]
