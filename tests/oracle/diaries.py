"""Random calls on an agent memory. Each is made on the memory and on its model, and the replies are compared."""

from dataclasses import replace
from random import Random

import pytest

import lemmalog

from .driver import spell
from .memory import POLICIES, Memory

START, LAST = 8, 60
NAMES = ["Ann", "Bo", "Cy", 7]
RELATIONS = ["works_at", "works_at", "tag", "manager", "manager", "alias_of"]
RULES = """
above(X, Y) :- current(X, manager, Y).
above(X, Z) :- above(X, Y), current(Y, manager, Z).
idle(X) :- current(X, _, _), !current(X, works_at, _), !above(X, X).
team(Y, count(X)) :- above(X, Y).
tenure(X, max(T - From)) :- edge(X, works_at, _, From, To, _), now(T), From =< T, T < To.
recent(X, O) :- edge(X, _, O, From, _, _), now(T), T - From < 4, From =< T.
trusted(X, O) :- believed(X, works_at, O, T), now(T).
starred(X, O) :- current_canon(X, works_at, O), star(O).
calm: :- current(X, status, bad), star(X).
"""
USER_GOALS = ["above(X, Y)", "idle(X)", "team(Y, N)", "tenure(X, N)", "recent(X, O)", "trusted(X, O)", "starred(X, O)"]
CHECKED_RULES = RULES[: RULES.index("calm:")]


class Diary:
    """A `crowded` one says many things of few slots."""

    def __init__(self, seed, folder=None, crowded=False):
        self.random = Random(seed)
        self.choice = self.random.choice
        self.folder, self.crowded = folder, crowded
        self.span = self.choice([12, 20, 40])
        self.subjects = NAMES[: 1 if crowded else self.choice([2, 3, 4])]
        self.relations = self.random.sample(RELATIONS, 2) if crowded else RELATIONS
        self.mem = lemmalog.open(folder, clock=START)
        self.script = [f"mem = lemmalog.open(clock={START})"]
        self.model, self.batches = Memory(START), []
        self.call("install", RULES, lazy=self.chance(0.4))
        self.change("install", "rules", CHECKED_RULES)
        self.apply([("star", ("Ann",), +1), ("star", ("Bo",), +1, 0.5)])

    def chance(self, probability):
        return self.random.random() < probability

    def call(self, method, *arguments, **options):
        self.script.append(spell(method, arguments, options))
        return getattr(self.mem, method)(*arguments, **options)

    def change(self, method, *arguments):
        self.model = replace(self.model, plain=getattr(self.model.plain, method)(*arguments))

    def apply(self, changes):
        self.call("apply", changes)
        self.change("apply", changes)

    def time(self):
        return None if self.chance(0.15) else self.random.randrange(self.span)

    def viewpoint(self):
        times = {"valid_at": self.random.randrange(self.span + 2), "known_at": self.random.randint(7, self.model.now)}
        return {name: times[name] for name in self.choice([["valid_at"], ["known_at"], times])}

    def triple(self):
        return self.choice(self.subjects), self.choice(self.relations), self.choice(NAMES)

    def known_triples(self):
        """Mostly ones that were observed."""
        known = [each.triple for each in self.model.said]
        count = self.choice([1, 1, 1, 2, 3])
        return list(
            dict.fromkeys(self.choice(known) if known and self.chance(0.9) else self.triple() for _ in range(count))
        )

    def statements(self):
        count = self.choice([1, 1, 2, 3, 24] if self.crowded and len(self.model.said) < 60 else [1, 1, 2, 3])
        return [(*self.triple(), self.choice([1.0, 0.9, 0.7, 0.4])) for _ in range(count)]

    def plain_change(self):
        relation = self.choice([*POLICIES, "alias", "alias"])
        held = list(self.model.plain.facts.get(relation, ()))
        if held and self.chance(0.6):
            return relation, self.choice(held), -1
        if relation == "alias":
            return relation, (self.choice(NAMES), self.choice(NAMES)), +1, self.choice([1.0, 0.6])
        return relation, (self.choice(self.relations),), +1

    def step(self):
        weights = {
            lambda: self.observe(self.statements(), self.time()): 8,
            lambda: self.end(self.known_triples(), self.time()): 3,
            lambda: self.retract(self.known_triples(), self.time() if self.chance(0.5) else None): 3,
            lambda: self.apply([self.plain_change()]): 2,
            self.tick: 3,
            self.declare_in_a_batch: 1,
            self.refuse: 1,
        }
        self.random.choices(list(weights), weights.values())[0]()

    def observe(self, statements, ts):
        lines = "\n".join(f"{s} --{r}[{confidence}]--> {o}" for s, r, o, confidence in statements)
        reply = self.call("observe", lines if self.chance(0.5) else statements, ts=ts)
        counts, superseded = self.model.effects(statements, ts)
        self.model = self.model.say(statements, ts)
        assert reply.episode == f"ep{self.model.episodes}", reply
        assert (reply.added, reply.updated, reply.noop) == (counts["added"], counts["updated"], counts["noop"]), reply
        assert set(reply.superseded) == set(superseded), reply

    def end(self, triples, ts):
        reply = self.call("end", triples, ts=ts)
        held = self.model.holding(self.model.now if ts is None else ts)
        self.model = self.model.say([(*triple, 0.9) for triple in triples], ts, ends=True)
        missing = [triple for triple in triples if triple not in held]
        assert (reply.ended, reply.missing) == (len(triples) - len(missing), missing), reply

    def retract(self, triples, ts):
        reply = self.call("retract", triples, ts=ts)
        before, self.model = self.model, self.model.retract(triples, ts)
        written = [
            each for each in triples if each[1] == "alias_of" and each[::2] in before.plain.facts.get("alias", ())
        ]
        self.model = replace(self.model, plain=self.model.plain.apply([("alias", each[::2], -1) for each in written]))
        missing = [triple for triple in triples if not (before.mistakes(triple, ts) or triple in written)]
        assert (reply.retracted, reply.missing) == (len(triples) - len(missing), missing), reply
        returned = set(self.model.holding(before.now)) - set(before.holding(before.now))
        assert set(reply.returned) == returned, f"{reply.returned}, not {returned}"

    def tick(self):
        self.model = replace(self.model, now=min(self.model.now + self.choice([0, 1, 1, 2, 5]), LAST))
        self.call("set_clock", self.model.now)

    def declare_in_a_batch(self):
        if self.batches and self.chance(0.5):
            self.call("uninstall", self.batches[0])
            self.change("uninstall", self.batches.pop(0))
        else:
            text = f"{self.choice(POLICIES)}({self.choice(self.relations)})."
            self.batches.append(self.call("install", text).id)
            self.change("install", self.batches[-1], text)

    def refuse(self):
        """Break the integrity rule, in a transaction that changes other timelines too."""
        statements = [*self.statements(), ("Ann", "status", "bad")]
        with pytest.raises(lemmalog.ConflictError):
            self.call("observe", statements, ts=self.random.randint(0, self.model.now))
        self.script[-1] = f"with pytest.raises(lemmalog.ConflictError): {self.script[-1]}"

    def reopen(self):
        self.script.append("# closed, and opened again")
        self.mem.close()
        self.mem = lemmalog.open(self.folder, clock=START)
