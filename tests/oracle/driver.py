"""Play a random history against a memory, and compare the two after every call."""

import os
from contextlib import contextmanager

import pytest

import lemmalog

from .evaluator import columns
from .histories import History
from .replica import Replica, differences, weighed
from .syntax import parse_goal

RECURSION_STEPS = 200_000
PREAMBLE = "from math import inf, nan\nimport lemmalog, pytest"


def drive(mem, seed, patience=0):
    """Check one history. A failure carries the seed, and the calls so far as a script.

    `mem` is a new bare space with the default agent, whose limits stop a runaway soon: see `RECURSION_STEPS`.
    `patience` is how many seconds to wait for an update that is due, for a memory whose feed is not synchronous.
    """
    Driver(mem, History(seed), patience).run()


def play(history, driver_class=None, opener=lemmalog.open, **options):
    """As `drive`, for any history, in a space of its own that is opened with these options."""
    limits = lemmalog.Limits(recursion_steps=RECURSION_STEPS)
    with opener(bare=True, clock=history.start.now, limits=limits, **options) as mem:
        (driver_class or Driver)(mem, history).run()


def seeds(variable, default):
    """Run a test for as many seeds as that environment variable says, from LEMMALOG_FIRST_SEED on."""
    first = int(os.environ.get("LEMMALOG_FIRST_SEED", "0"))
    return pytest.mark.parametrize("seed", range(first, first + int(os.environ.get(variable, default))))


@contextmanager
def replayable(seed, script):
    """Add to a failure the seed, and the lines that `script()` then returns."""
    try:
        yield
    except BaseException as error:  # pytest's own failures, such as a timeout, are not `Exception`s
        error.add_note("\n".join([f"# Seed {seed}", PREAMBLE, *script()]))
        raise


def spell(method, arguments, options):
    parts = [*map(repr, arguments), *(f"{name}={value!r}" for name, value in options.items())]
    return f"mem.{method}({', '.join(parts)})"


class Driver:
    def __init__(self, mem, history, patience=0):
        self.mem = mem
        self.history = history
        self.patience = patience
        limits = f"lemmalog.Limits(recursion_steps={RECURSION_STEPS})"
        self.script = [f"mem = lemmalog.open(bare=True, clock={history.start.now}, limits={limits})"]
        self.checking = []  # the routine check under way, which the script shows only if it fails
        self.batches = {}
        self.replicas = {}
        self.first = self.epoch = mem.query(history.program.whole("e0")).epoch
        self.spaces = {self.epoch: history.epochs[0]}

    def run(self):
        with replayable(self.history.seed, lambda: self.script + self.checking):
            self.take_steps()

    def take_steps(self):
        for step in self.history.steps:
            self.checking = []
            if step.refusal or step.after:
                (self.refuse if step.refusal else self.commit)(step)
                self.check_space()
            else:
                getattr(self, step.method)(step)
            for name, replica in self.replicas.items():
                self.checking = [f"print(*iter(lambda: {name}.poll(0), None), sep='\\n')"]
                replica.catch_up()
        for replica in self.replicas.values():
            replica.subscription.close()

    def commit(self, step):
        if step.method == "uninstall":
            self.script.append(f"mem.uninstall({step.name})")
            reply = self.mem.uninstall(self.batches.pop(step.name))
        else:
            target = f"{step.name} = " if step.name else ""
            self.script.append(target + spell(step.method, step.arguments, step.options))
            reply = getattr(self.mem, step.method)(*step.arguments, **step.options)
            if step.name:
                self.batches[step.name] = reply
        self.epoch += 1
        self.spaces[self.epoch] = step.after
        self.script[-1] += f"  # epoch {self.epoch}"
        assert reply.epoch == self.epoch, f"the commit got epoch {reply.epoch}, not {self.epoch}"

    def refuse(self, step):
        call = spell(step.method, step.arguments, step.options)
        self.script.append(f"with pytest.raises(lemmalog.{step.refusal}): {call}")
        with pytest.raises(getattr(lemmalog, step.refusal)):
            getattr(self.mem, step.method)(*step.arguments, **step.options)

    def query(self, step):
        self.script.append(spell("query", step.arguments, step.options))
        self.check_goal(*step.arguments, **step.options)

    def subscribe(self, step):
        options = dict(step.options)
        if "since" in options:
            options["since"] += self.first
        self.script.append(f"{step.name} = {spell('subscribe', step.arguments, options)}")
        subscription = self.mem.subscribe(*step.arguments, **options)
        self.replicas[step.name] = Replica(
            subscription, step.arguments, options.get("bind"), options.get("since"), self.spaces, self.patience
        )

    def close(self, step):
        self.script.append(f"{step.name}.close()")
        self.replicas.pop(step.name).subscription.close()

    def check_space(self):
        program = self.history.program
        for goal in map(program.whole, program.arities):
            self.checking = [f"print(mem.query({goal!r}))"]
            self.check_goal(goal)
        self.checking = ["print(mem.relations(), mem.batches())"]
        actual, expected = dict(self.mem.relations()), self.spaces[self.epoch].arities
        assert actual == expected, f"the relations are {actual}, not {expected}"
        actual, expected = ([batch.id for batch in batches] for batches in (self.mem.batches(), self.batches.values()))
        assert actual == expected, f"the batches are {actual}, not {expected}"

    def check_goal(self, goal, **options):
        expected = self.spaces[self.epoch].query(goal, **options)
        answer = self.mem.query(goal, **options)
        wrong = differences(weighed(answer), expected)
        assert not wrong, f"{goal}: {wrong}"
        assert len(answer) == len(expected), f"{goal}: repeated rows in {answer}"
        assert answer.epoch == self.epoch, f"{goal}: answered at epoch {answer.epoch}, not {self.epoch}"
        names = columns(parse_goal(goal), options.get("bind", {}))
        assert list(answer.columns) == names, f"{goal}: the columns are {answer.columns}, not {names}"
        count = self.mem.count(goal, **options)
        assert count == len(expected), f"{goal}: the count is {count}, not {len(expected)}"
