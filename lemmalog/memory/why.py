"""Why a fact holds: its most confident proof, and all of its evidence.

A derivation that is as confident as its fact may still rest on that fact. Where the graph holds a recursion, its stamps
show one that does not. Elsewhere all are tried, breadth first, and a fact is proved once all premises of one are.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest, nsmallest

from lemmalog.dataflow.kernels.costs import to_confidence
from lemmalog.language.syntax import NOW, Atom, Rule, Variable
from lemmalog.memory.derivations import Backward, Derivations, Search, Solution
from lemmalog.memory.drafts import Episode
from lemmalog.memory.facts import Fact, parse_fact
from lemmalog.proofs import Proof, Source
from lemmalog.space.batches import PRELUDE, batch_id
from lemmalog.space.goals import Bind
from lemmalog.space.readers import viewpoint
from lemmalog.space.space import Space
from lemmalog.values import Value

MAX_MEMBERS = 1000
_EPISODE = Atom("episode", tuple(Variable(name) for name in Episode._fields))
_EPISODES = Search(Rule(_EPISODE, (_EPISODE,), (), str(_EPISODE)), _EPISODE.terms[:1], {})


def why(space: Space, fact: object, bind: Bind | None, valid_at: object, known_at: object) -> Proof | None:
    root = parse_fact(space, fact, bind)
    with space.reading([root.relation], viewpoint(valid_at, known_at)) as reader:
        proof = _Prover(space, Derivations(space, reader), root).prove()
        if proof:
            proof.warnings = reader.warnings([root.relation])
        return proof


def evidence(space: Space, fact: object, bind: Bind | None, valid_at: object, known_at: object) -> set[str]:
    root, settings = parse_fact(space, fact, bind), space.catalog.prelude.settings
    with space.reading([root.relation], viewpoint(valid_at, known_at)) as reader:
        derivations, sources = Derivations(space, reader), set[Value]()
        seen, pending = {root}, [root]
        while pending:
            sources.update(derivations.claims(next_fact := pending.pop()))
            for rule in derivations.rules(next_fact.relation):
                for found in rule.heads.run(reader, next_fact.row):
                    for solution in rule.members(reader, found) if rule.rule.aggregates else [found]:
                        new = {each for each in solution.premises() if each.relation not in settings} - seen
                        seen |= new
                        pending += new
    return {_name(source) for source in sources - {PRELUDE, ""}}


def _name(source: Value) -> str:
    return batch_id(source) if isinstance(source, int) else str(source)


@dataclass(eq=False)
class _Option:
    """A way to prove a fact, once nothing is `missing`."""

    proof: Proof
    solutions: Sequence[Solution] = ()
    missing: set[Fact] = field(default_factory=set)


class _Prover:
    def __init__(self, space: Space, derivations: Derivations, root: Fact) -> None:
        self._derivations, self._root = derivations, root
        self._has_episodes = bool(space.catalog.prelude.source)
        self._components = {name: set(own) for own in space.catalog.program.components([root.relation]) for name in own}
        self._proved: dict[Fact, Proof] = {}
        self._waiting: defaultdict[Fact, list[_Option]] = defaultdict(list)

    def prove(self) -> Proof | None:
        queue, seen = deque([self._root]), {self._root}
        while queue and self._root not in self._proved:
            for option in self._options(queue.popleft()):
                premises = dict.fromkeys(fact for solution in option.solutions for fact in solution.premises())
                option.missing = {fact for fact in premises if fact not in self._proved}
                for fact in (fact for fact in premises if fact in option.missing):
                    self._waiting[fact].append(option)
                    if fact not in seen:
                        seen.add(fact)
                        queue.append(fact)
                if not option.missing:
                    self._settle(option)
        return self._proved.get(self._root)

    def _settle(self, first: _Option) -> None:
        ready = deque([first])
        while ready:
            option = ready.popleft()
            proof = option.proof
            if (fact := Fact(proof.relation, proof.row)) in self._proved:  # type: ignore[arg-type]
                continue
            steps = [[self._step(*literal) for literal in solution.literals()] for solution in option.solutions]
            if proof.kind == "aggregate":
                proof.members = steps
            elif steps:
                proof.premises = steps[0]
            self._proved[fact] = proof
            for other in self._waiting.pop(fact, ()):
                other.missing.remove(fact)
                if not other.missing:
                    ready.append(other)

    def _step(self, fact: Fact, negated: bool) -> Proof:
        return Proof(*fact, 1.0, "absent") if negated else self._proved[fact]

    def _options(self, fact: Fact) -> list[_Option]:
        derivations = self._derivations
        if (rank := derivations.rank(fact)) is None:
            return []
        cost, confidence, claims = rank[0], to_confidence(rank[0]), derivations.claims(fact)
        if fact.relation == NOW.name:
            return [_Option(Proof(*fact, 1.0, "clock"))]
        if cost in claims.values():
            sources = sorted(claims.items(), key=lambda claim: (claim[1], _name(claim[0])))
            return [_Option(Proof(*fact, confidence, "asserted", sources=[self._source(*each) for each in sources]))]

        component, circular = self._components[fact.relation], []
        for rule, solution in self._best(fact, cost):
            proof = Proof(*fact, confidence, "rule", rule.rule.text, rule.rule.label)
            if rule.rule.aggregates:
                return [self._fold(proof, rule, solution)]
            if inner := [premise for premise in solution.premises() if premise.relation in component]:
                circular.append((inner, _Option(proof, [solution])))
            else:
                return [_Option(proof, [solution])]
        if derivations.is_stored(fact.relation):
            return [min(circular, key=lambda each: max(derivations.rank(fact) or rank for fact in each[0]))[1]]
        return [option for _, option in circular]

    def _best(self, fact: Fact, cost: int) -> Iterator[tuple[Backward, Solution]]:
        for rule in self._derivations.rules(fact.relation):
            search = rule.heads if self._derivations.is_stored(fact.relation) else rule.stepwise
            for solution in search.run(self._derivations.reader, fact.row).costing(cost):
                yield rule, solution

    def _fold(self, proof: Proof, rule: Backward, group: Solution) -> _Option:
        """The members that decide the confidence come first."""
        members = rule.members(self._derivations.reader, group)
        first = nsmallest if rule.rule.is_timeline else nlargest
        shown = first(MAX_MEMBERS, range(len(members.costs)), key=members.costs.__getitem__)
        proof.kind, proof.omitted = "aggregate", len(members.costs) - len(shown)
        return _Option(proof, [members[position] for position in shown])

    def _source(self, source: Value, cost: int) -> Source:
        episodes = _EPISODES.run(self._derivations.reader, [source]) if self._has_episodes else ()
        agents = [str(each.values[Variable("agent")]) for each in episodes]
        return Source(_name(source), to_confidence(cost), agents[0] if agents else None)
