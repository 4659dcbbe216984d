"""Random histories: the calls to make on a memory, each with the state that must follow from it.

A history depends on its seed alone. A step whose outcome the oracle cannot decide is left out.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

from .bodies import atom
from .evaluator import Undecided
from .model import AGENT, Space
from .programs import Program
from .strata import upstream

SOURCES = [None, None, None, AGENT, "s1", "s2"]
BAD_VALUES = [None, True, math.nan, math.inf, 2**63, b"a"]
# Harmless until `brake` is retracted. Each round doubles the rows, so the budget is soon spent.
BRAKED = "brake(). spin(1). spin(2 * N) :- spin(N), !brake(). spin(2 * N + 1) :- spin(N), !brake()."
RUNAWAY = "up(1). up(2 * N) :- up(N). up(2 * N + 1) :- up(N)."


@dataclass(frozen=True)
class Step:
    method: str
    arguments: tuple = ()
    options: dict = field(default_factory=dict)  # `since` counts epochs from the start of the history
    name: str | None = None  # of the batch or subscription that the call makes or ends
    after: Space | None = None  # the next epoch, if the call commits
    refusal: str | None = None  # the name of the error class, if it must not


class History:
    """`lazy` is the share of the program's batches that are installed lazily. It changes nothing else."""

    program_class = Program
    start = Space()

    def __init__(self, seed, lazy=0):
        self.seed = seed
        self.random = Random(seed)
        self.lazy, self.laziness = lazy, Random(f"lazy {seed}")
        self.program = self.program_class(self.random)
        self.chance = self.program.chance
        self.choice = self.random.choice
        self.epochs = [self.start]
        self.steps = []
        self.waiting = self.random.sample(self.program.rules, len(self.program.rules))
        self.installed = {}  # batch name -> the rules that go back to `waiting`
        self.subscriptions = {}  # name -> (goals, bind)
        self.density = self.choice([0.2, 0.3, 0.4, 0.55])

        self.open()
        commits = self.random.randint(100, 160) if self.chance(0.02) else self.random.randint(8, 20)
        runaway_at = self.random.randrange(commits) if self.chance(0.03) else None
        for number in range(commits):
            if number == runaway_at:
                self.attempt(self.run_away)
            self.attempt(self.write)
            for action, probability in [
                (self.query, 0.5),
                (self.subscribe, 0.2 if len(self.subscriptions) < 4 else 0),
                (self.close, 0.04 * len(self.subscriptions)),
                (self.refuse, 0.08),
            ]:
                if self.chance(probability):
                    self.attempt(action)

    @property
    def space(self):
        return self.epochs[-1]

    def attempt(self, action, *arguments):
        with suppress(Undecided):
            action(*arguments)

    def open(self):
        """Start with most rules and some facts, in any order, so that the rest has something to change."""
        actions = [(self.load, relation) for relation in self.program.base]
        actions += [(self.install, self.choice([1, 1, 0.8, 0.5])), (self.subscribe,)]
        for action in self.random.sample(actions, len(actions)):
            self.attempt(*action)

    def write(self):
        if self.waiting and self.chance(0.3):
            self.install(self.choice([0, 0.5, 1]))
        elif self.installed and self.chance(0.12):
            self.uninstall()
        elif self.chance(0.04):
            self.install(0)
        elif self.chance(0.1):
            self.load(self.choice(self.program.writable))
        else:
            self.transact("apply", self.changes(), **self.source())

    def commit(self, step):
        step.after.relations  # noqa: B018 (raises `Undecided` before the step is kept)
        for goals, bind in self.subscriptions.values():
            for goal in goals:
                step.after.query(goal, bind)
        self.steps.append(step)
        self.epochs.append(step.after)

    def transact(self, method, *arguments, **options):
        self.commit(Step(method, arguments, options, after=getattr(self.space, method)(*arguments, **options)))

    def source(self):
        source = self.choice(SOURCES)
        return {"source": source} if source else {}

    def capacity(self, relation):
        """About how many facts the relation should hold."""
        rows = len(self.program.values) ** self.program.arities[relation]
        return min(rows * self.density + 0.5, 12) if relation in self.program.base else 2

    def changes(self):
        changes = []
        for _ in range(self.choice([0] + [1, 1, 1, 2, 2, 3, 4, 6, 10] * 5)):
            relation = self.choice(self.program.writable)
            held = list(self.space.facts.get(relation, ()))
            derived = list(self.space.relations.get(relation, ()))
            if changes and self.chance(0.2):
                relation, row, *_ = self.choice(changes)
                weight = self.choice([+1, -1])
            elif held and self.chance(0.6 * min(len(held) / self.capacity(relation), 1.4)):
                row, weight = self.choice(held), self.choice([+1, -1, -1])
            else:
                row = self.choice(derived) if derived and self.chance(0.1) else self.program.row(relation)
                weight = +1 if self.chance(0.9) else -1
            confidence = self.choice(self.program.confidences)
            stated = weight == +1 and (confidence < 1 or self.chance(0.2))
            changes.append((relation, row, weight, confidence) if stated else (relation, row, weight))
        return changes

    def load(self, relation):
        size = round(self.capacity(relation) * self.random.uniform(0.5, 1.5))
        rows = [self.program.row(relation) for _ in range(size)]
        options = {"confidence": self.choice(self.program.confidences)} if self.chance(0.5) else {}
        self.transact("load", relation, rows, **options, **self.source())

    def install(self, share):
        """Install a share of the waiting rules, or at least one. Some batches carry facts or repeat a rule."""
        self.random.shuffle(self.waiting)
        rules = self.waiting[: max(1, round(share * len(self.waiting)))]
        clauses = rules + [self.program.fact() for _ in range(self.choice([0, 0, 1, 3]))]
        if not clauses or self.chance(0.08):
            clauses.append(self.choice(self.program.rules))
        options = {"lazy": True} if self.laziness.random() < self.lazy else {}
        self.install_text("\n".join(self.random.sample(clauses, len(clauses))), rules, **options)
        del self.waiting[: len(rules)]

    def install_text(self, text, rules=(), **options):
        name = f"batch{len(self.steps)}"
        self.commit(Step("install", (text,), options, name, after=self.space.install(name, text, **options)))
        self.installed[name] = rules
        return name

    def uninstall(self, name=None):
        name = name or self.choice(list(self.installed))
        self.commit(Step("uninstall", name=name, after=self.space.uninstall(name)))
        self.waiting += self.installed.pop(name)

    def query(self):
        goal, bind = self.program.goal()
        self.space.query(goal, bind)
        self.steps.append(Step("query", (goal,), {"bind": bind} if bind else {}))

    def subscribe(self):
        if self.chance(0.35):
            relations = self.random.sample(list(self.program.arities), self.random.randint(1, 3))
            goals, bind = [self.program.whole(relation) for relation in relations], {}
        else:
            goal, bind = self.program.goal()
            goals = [goal]
        if not bind and self.chance(0.2):
            other, other_bind = self.program.goal()
            goals += [other] if not other_bind and other not in goals else []
        options = {"bind": bind} if bind else {}
        if self.chance(0.35):
            options["since"] = self.random.randrange(len(self.epochs))
        for space in self.epochs[options.get("since", -1) :]:
            for goal in goals:
                space.query(goal, bind)
        name = f"feed{len(self.steps)}"
        self.subscriptions[name] = goals, bind
        self.steps.append(Step("subscribe", tuple(goals), options, name))

    def close(self):
        name = self.choice(list(self.subscriptions))
        del self.subscriptions[name]
        self.steps.append(Step("close", name=name))

    def refuse(self):
        self.choice([self.refuse_changes, self.refuse_rules] * 2 + [self.refuse_rows])()

    def bad_row(self):
        return (self.program.value(), self.choice(BAD_VALUES))

    def refuse_changes(self):
        good = ("e0", self.program.row("e0"), +1)
        bad = [("e0", self.bad_row(), +1)] * 4 + [(*good, 0.0), (*good, 1.5), (*good[:2], 2), ("e0", (1, 2, 3), +1)]
        changes = [*self.changes(), good, self.choice(bad)]
        self.steps.append(Step("apply", (changes,), self.source(), refusal="DataError"))

    def refuse_rows(self):
        rows = [self.program.row("e0"), self.program.row("e0"), self.bad_row()]
        self.steps.append(Step("load", ("e0", rows), self.source(), refusal="DataError"))

    def refuse_rules(self):
        """Close a cycle through negation or an aggregate, over the installed rules where there are any."""
        top = self.choice(self.program.derived)
        bottom = self.choice(sorted(upstream(self.space.rules, [top]) - {"now"}))
        above, below = self.program.arities[top], self.program.arities[bottom]
        if above and below and self.chance(0.4):
            rule = f"{atom(bottom, ['count(A)'] * below)} :- {self.program.whole(top)}."
        else:
            rule = f"{atom(bottom, 'X' * below)} :- e0(X, _), !{atom(top, 'X' * above)}."
        text = "\n".join([*self.waiting[:2], self.program.fact(), rule])
        self.steps.append(Step("install", (text,), refusal="RuleError"))

    def run_away(self):
        """Spend the recursion budget, in a transaction that has already done other work."""
        if self.chance(0.5):
            text = "\n".join([*self.waiting[:2], self.program.fact(), RUNAWAY])
            self.steps.append(Step("install", (text,), refusal="LimitError"))
        else:
            name = self.install_text(BRAKED)
            self.steps.append(Step("apply", ([*self.changes(), ("brake", (), -1)],), refusal="LimitError"))
            self.uninstall(name)
