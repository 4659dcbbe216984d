"""Erasure: finds the base facts that hold an entity, a fact or an episode, and has the space remove their traces."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from lemmalog.dataflow.kernels import inspection
from lemmalog.errors import ConflictError, LimitError, UsageError, brief
from lemmalog.language.parser import parse_program
from lemmalog.limits import MAX_EMBEDDED
from lemmalog.memory import lines
from lemmalog.memory.drafts import Episode, Observation
from lemmalog.memory.effects import Effects
from lemmalog.memory.facts import Fact, parse_fact
from lemmalog.memory.redaction import Name, blot_all, redact
from lemmalog.names import episode_order, fold, spelling
from lemmalog.proofs import show_fact
from lemmalog.reports import Erasure, Mention
from lemmalog.space.space import Edit, Space
from lemmalog.values import Row, Triple, Value, canonical, check_label, from_token, spell

_MOST_PASSAGES = 1000


def forget(space: Space, entity: Any, fact: object, episode: Any, preview: bool = False) -> Erasure:
    """It reads base facts where they are stored, so that no suspended batch can stand in its way."""
    if sum(target is not None for target in (entity, fact, episode)) != 1:
        raise UsageError("`forget` needs exactly one of `entity`, `fact` and `episode`", "pass one of them")
    space.clock.tick_to_write()
    plan, effects = _Plan(space), Effects(space, ["current"] if space.catalog.prelude.source else [])
    try:
        if fact is not None:
            plan.add_fact(parse_fact(space, fact))
        elif episode is not None:
            plan.add_episode(check_label(episode, "episode"))
        else:
            plan.add_entity(canonical(entity))
    finally:
        re.purge()  # whose cache has the name
    edits, erasure = plan.finish()
    if preview:
        with suppress(ConflictError, LimitError):
            space.suppose(None, lambda: edits, effects, list)
    else:
        erasure.epoch, erasure.preview = space.erase(edits, effects).epoch, False
    erasure.returned = effects.new("current")
    return erasure


def preview_forget(space: Space, entity: Any, fact: object, episode: Any) -> Erasure:
    return forget(space, entity, fact, episode, preview=True)


class _Plan:
    def __init__(self, space: Space) -> None:
        self._space, self._graph, self._prelude = space, space.graph, space.catalog.prelude
        self._plain = {name: table for name, table in space.catalog.written.items() if name not in self._prelude.sealed}
        self._observations: set[Observation] = set()
        self._facts: set[Fact] = set()
        self._private: list[Fact] = []
        self._texts: set[Value] = set()
        """Those of the episodes that go or change, and the entity."""
        self._edits: list[Edit] = []
        self._erasure = Erasure(space.transactions.epoch)

    def add_entity(self, entity: Value) -> None:
        if not (text := str(entity).strip()):
            raise UsageError("the entity is empty", "pass its name")
        values, name = {entity, text, from_token(text)}, Name(entity)
        self._texts |= values
        self._observations |= {each for each in self._observed(values) if {each.subject, each.object} & values}
        for fact in (Fact(relation, row) for relation in self._plain for row in self._naming(relation, values)):
            if fact.relation in self._prelude.settings:  # which names a relation
                self._erasure.rules.append(Mention("", show_fact(*fact)))
            else:
                self._facts.add(fact)
        self._private += [Fact("_accepted", row) for row in self._own("_accepted", values) if {*row[::2]} & values]
        texts = [each for each in self._graph.texts() if name.is_in(each)]
        aliases = self._aliases() - values
        self._report_related({*texts, *aliases})
        if not (self._observations or self._facts):
            self._check_meant(text)
        for relation, table in self._plain.items():
            for row, source, confidence in self._graph.scan(inspection.facts_from, table, texts):
                if (relation, row) not in self._facts:
                    self._edits.append(Edit([(relation, row, -1)], source, own=True))
                    self._edits.append(Edit([(relation, row, 1, confidence)], name.blot(source)))
        self._redact_entity(name, texts, set(self._erasure.related) - values, aliases)
        for batch in self._space.batches():
            if name.is_in(batch.text):  # perhaps only in a comment
                clauses = [clause.text for clause in parse_program(batch.text) if name.is_in(clause.text)]
                found = clauses or filter(name.is_in, batch.text.splitlines())
                self._erasure.rules += [Mention(batch.id, clause) for clause in found]

    def add_fact(self, fact: Fact) -> None:
        relation, row = fact
        facts, sources = [fact], set[Value]()
        if self._prelude.source and relation in ("current", "edge", "observation", "alias"):
            triple = (row[0], "alias_of", row[1]) if relation == "alias" else row[:3]
            self._observations |= {each for each in self._observed(triple[2:]) if each.triple == triple}
            facts += [Fact("alias", triple[::2])] * (triple[1] == "alias_of")
            row, sources = triple, {each.episode for each in self._observations}
        elif relation in self._prelude.sealed:
            raise UsageError(f"`{relation}` is built in", "pass a triple as `fact`, or an id as `episode`")
        elif self._space.catalog.program.defines(relation) and not self._claims(fact):
            raise UsageError(f"nobody asserted this fact of `{relation}`", "forget what `why` shows it to rest on")
        self._facts.update(filter(self._claims, facts))
        sources.update(source for each in facts for source in self._claims(each))
        if row and str(row[0]).strip() and str(row[-1]).strip():
            self._redact_fact(Name(row[0]), Name(row[-1]), sources)
        shown = {show_fact(*each) for each in facts}
        for batch in self._space.batches():
            clauses = (clause for clause in parse_program(batch.text) if clause.is_fact and str(clause.head) in shown)
            self._erasure.rules += [Mention(batch.id, clause.text) for clause in clauses]

    def add_episode(self, episode: str) -> None:
        if not (found := [each for each in self._episodes([episode]) if each.id == episode]):
            return
        self._edits.append(Edit([("episode", found[0], -1)], episode))
        self._erasure.episodes.append(episode)
        self._private.append(Fact("_pending", (episode,)))
        self._texts.add(found[0].text)
        self._observations |= {each for each in self._observed([episode]) if each.episode == episode}
        for relation, table in self._plain.items():
            for row, _, _ in self._graph.scan(inspection.facts_from, table, [episode]):
                if len(self._claims(Fact(relation, row))) == 1:
                    self._facts.add(Fact(relation, row))
                else:
                    self._edits.append(Edit([(relation, row, -1)], episode, own=True))
        # An end of what only this episode said would still tell of it.
        left = set(self._observed({each.object for each in self._observations})) - self._observations
        unsaid = {each.triple for each in self._observations} - {each.triple for each in left if not each.ends}
        self._observations |= (ends := {each for each in left if each.triple in unsaid})
        self._redact(self._episodes({each.episode for each in ends}), lambda _: str)

    def finish(self) -> tuple[list[Edit], Erasure]:
        names = {name for each in self._observations for name in (each.subject, each.object)}
        left = [each for each in self._observed(names) if each not in self._observations]
        unused = names.difference(name for each in left for name in (each.subject, each.object))
        triples = {each.triple for each in self._observations}.difference(each.triple for each in left)
        triples |= {(row[0], "alias_of", row[-1]) for name, row in self._facts if name == "alias" and row}
        gone = [*self._facts, *self._private, *(("observation", each) for each in self._observations)]
        if self._prelude.source:
            gone += [("_spelling", row) for row in map(spelling, unused) if row]
            gone += [("_accepted", triple) for triple in triples]
            embedded = {str(text)[:MAX_EMBEDDED] for text in self._texts | unused}
            gone += [("_vector", row) for row in self._own("_vector", embedded) if row[1] in embedded]
        said = (lines.show(*each.triple) for each in self._observations)
        self._erasure.facts = sorted({*said, *(show_fact(*fact) for fact in self._facts)})
        self._erasure.erased = len(self._erasure.facts)
        return [Edit([(name, row, -1) for name, row in gone], ""), *self._edits], self._erasure

    def _check_meant(self, text: str) -> None:
        """No fact has this value, so the caller may have meant something else."""
        if "-->" in text:
            raise UsageError("this is a fact, not an entity", "pass it as `fact`")
        if any(each.id == text for each in self._episodes([text])):
            raise UsageError("this is the id of an episode, not an entity", "pass it as `episode`")
        if others := [other for other in self._erasure.related if other != text and fold(str(other)) == fold(text)]:
            raise UsageError("no fact has this spelling", f"forget {' and '.join(map(spell, others))}")

    def _redact_entity(self, name: Name, texts: list[str], others: set[Value], aliases: set[Value]) -> None:
        """What it spoke is about it without naming it, so all of that goes. `others` have facts that stay."""

        def is_speaker(speaker: str) -> bool:
            return speaker not in others and (name.is_in(speaker) if name.has_letters else name.is_all_of(speaker))

        def relabel(old: Episode) -> Episode:
            # Another speaker keeps its name, so that it can be forgotten in turn.
            speaker = old.speaker if old.speaker in others else name.blot(old.speaker)
            return old._replace(agent=name.blot(old.agent), speaker=speaker, thread=name.blot(old.thread))

        episodes = self._episodes(texts)
        spoken = {episode.id for episode in episodes if is_speaker(episode.speaker)}
        self._redact(episodes, lambda episode: blot_all if episode.id in spoken else name.blot, relabel)
        self._private += [Fact("_pending", (episode,)) for episode in spoken]
        self._erasure.spoken = [episode for episode in self._erasure.redacted if episode in spoken]
        speaking = aliases.intersection(each.speaker for each in self._episodes(aliases) if each.id not in spoken)
        self._erasure.related = sorted(speaking.union(self._erasure.related), key=str)

    def _redact_fact(self, first: Name, last: Name, sources: Collection[Value]) -> None:
        """Prose gives a fact away in its sources, and in a line that has or is spoken by its subject."""

        def blot(episode: Episode) -> Callable[[str], str]:
            if episode.id in sources or first.is_in(episode.speaker):
                return last.blot
            return lambda text: "".join(
                last.blot(line) if first.is_in(line) else line for line in text.splitlines(True)
            )

        self._redact(self._episodes(text for text in self._graph.texts() if last.is_in(text)), blot)

    def _redact(
        self,
        episodes: list[Episode],
        blot: Callable[[Episode], Callable[[str], str]],
        relabel: Callable[[Episode], Episode] = lambda episode: episode,
    ) -> None:
        erased: defaultdict[str, set[Triple]] = defaultdict(set)
        kept: defaultdict[str, set[Triple]] = defaultdict(set)
        for each in self._observed([episode.id for episode in episodes]):
            (erased if each in self._observations else kept)[each.episode].add(each.triple)
        passages = self._erasure.passages
        for old in sorted(episodes, key=lambda episode: episode_order(episode.id)):
            text = redact(old.text, erased[old.id], kept[old.id], blot(old))
            if (new := relabel(old)._replace(text=text)) != old:
                self._edits.append(Edit([("episode", old, -1), ("episode", new, 1)], old.id))
                self._erasure.redacted.append(old.id)
                self._texts.add(old.text)
                same = set(text.splitlines())
                passages += [brief(line) for line in old.text.splitlines() if line not in same]
                del passages[_MOST_PASSAGES:]

    def _aliases(self) -> set[Value]:
        """The names on either side of the aliases that go."""
        observed = {name for each in self._observations if each.relation == "alias_of" for name in each.triple[::2]}
        return observed.union(name for relation, row in self._facts if relation == "alias" for name in row)

    def _report_related(self, candidates: set[Value]) -> None:
        """The other values that stay, though they are its aliases, or have it in them in some spelling."""
        rows: list[Row] = [each.triple for each in self._observed(candidates) if each not in self._observations]
        for name in self._plain.keys() - self._prelude.settings:
            rows += [row for row in self._naming(name, candidates) if (name, row) not in self._facts]
        self._erasure.related = sorted(candidates.intersection(value for row in rows for value in row), key=str)

    def _claims(self, fact: Fact) -> Collection[Value]:
        table = self._plain.get(fact.relation)
        return self._graph.probe(inspection.claims, table, fact.row) if table else ()

    def _naming(self, name: str, values: Iterable[Value]) -> list[Any]:
        table = self._space.catalog.written.get(name)
        return self._graph.scan(inspection.facts_naming, table, values) if table else []

    def _own(self, name: str, values: Iterable[Value]) -> list[Any]:
        """The rows with any of these values in a relation of the prelude, whose name a bare space leaves free."""
        return self._naming(name, values) if self._prelude.source else []

    def _observed(self, values: Iterable[Value]) -> list[Observation]:
        return [Observation(*row) for row in self._own("observation", values)]

    def _episodes(self, values: Iterable[Value]) -> list[Episode]:
        return [Episode(*row) for row in self._own("episode", values)]
