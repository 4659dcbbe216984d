"""`what_if` says what the real change does, and leaves no trace.

LEMMALOG_WHAT_IFS says how many seeds to run, and LEMMALOG_FIRST_SEED where to start.
"""

from contextlib import contextmanager, suppress

import pytest
from oracle.diaries import USER_GOALS, Diary
from oracle.driver import Driver, play, replayable, seeds, spell
from oracle.evaluator import Undecided
from oracle.histories import History
from oracle.replica import differences, weighed
from oracle.timed import TimedHistory

import lemmalog

GOALS = [
    "edge(S, R, O, From, To, At)",
    "current(S, R, O)",
    "current_canon(S, R, O)",
    "escalation(S, R, O)",
    *USER_GOALS,
]
RULES = ["multivalued(works_at).", "exclusive(manager).", "above(X, Y) :- same_as(X, Y), X \\= Y.", "star(7)."]


def check_answer(supposed, before, after):
    assert not differences(weighed(supposed), after)
    assert len(supposed) == len(after)
    assert sorted(supposed.gained, key=repr) == sorted(after.keys() - before.keys(), key=repr)
    assert sorted(supposed.lost, key=repr) == sorted(before.keys() - after.keys(), key=repr)


def check_changes(changes, relation, before, after):
    """Replaying them must lead from one state to the other."""
    retracted, added = (
        {each.row: each.confidence for each in own if each.relation == relation}
        for own in (changes.retracted, changes.added)
    )
    assert not differences(retracted, {row: before[row] for row in retracted}), relation
    assert not retracted.items() & added.items(), relation
    kept = {row: confidence for row, confidence in before.items() if row not in retracted}
    assert kept.keys().isdisjoint(added), relation
    assert not differences(kept | added, after), relation


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class SupposingDriver(Driver):
    """Supposes each change before it is made. Then the usual checks show that nothing has changed yet."""

    def commit(self, step):
        if (options := self.supposition(step)) and self.history.chance(0.6):
            with suppress(Undecided):
                self.suppose(step, options)
        super().commit(step)

    def refuse(self, step):
        if options := self.supposition(step):
            self.script.append(f"with pytest.raises(lemmalog.Error): {spell('what_if', (), options)}")
            with pytest.raises(getattr(lemmalog, step.refusal)):
                self.mem.what_if(**options)
        super().refuse(step)

    def supposition(self, step):
        if step.method == "install" and not step.options:
            return {"facts": None, "goal": "e0(A, B)", "rules": step.arguments[0]}
        return {"facts": step.arguments[0], "goal": "e0(A, B)"} if step.method == "apply" and not step.options else None

    def suppose(self, step, options):
        program, before, after = self.history.program, self.spaces[self.epoch], step.after
        goal, bind = program.goal() if program.chance(0.5) else (program.whole(program.derived[-1]), {})
        expected = before.query(goal, bind), after.query(goal, bind)
        options |= {"goal": goal, "bind": bind}
        self.script.append(spell("what_if", (), options))
        supposed = self.mem.what_if(**options)
        check_answer(supposed, *expected)
        assert supposed.epoch == self.epoch
        for relation in program.arities.keys() - {rule.head.relation for rule in before.lazy_rules}:
            check_changes(supposed.changes, relation, *(each.relations.get(relation, {}) for each in (before, after)))
        self.check_space()
        for replica in self.replicas.values():
            assert replica.subscription.poll(0) is None


@seeds("LEMMALOG_WHAT_IFS", 30)
def test_supposing_changes_and_rules(seed):
    play((TimedHistory if seed % 4 == 0 else History)(seed, lazy=[0, 0, 0.5][seed % 3]), SupposingDriver)


def state(mem):
    return {goal: weighed(mem.query(goal)) for goal in GOALS}


@contextmanager
def leaving_no_trace(diary):
    mem = diary.mem
    with mem.subscribe(*diary.random.sample(GOALS, 2)) as feed:
        feed.poll(0)
        before = state(mem), mem.status()["epoch"], mem.batches(), mem.relations(), contents(diary.folder)
        yield
        assert (state(mem), mem.status()["epoch"], mem.batches(), mem.relations(), contents(diary.folder)) == before
        assert feed.poll(0) is None


def suppose_and_do(diary):
    """The space itself serves as the copy: it gets the parts of the supposition for real, one after another."""
    makers = {
        "rules": lambda: diary.choice(RULES),
        "retract": diary.known_triples,
        "end": diary.known_triples,
        "statements": diary.statements,
        "changes": lambda: [diary.plain_change()],
    }
    parts = {name: make() for name, make in makers.items() if diary.chance(0.4)}
    statements, changes = parts.pop("statements", []), parts.pop("changes", [])
    goal, ts, before = diary.choice(GOALS), diary.time(), state(diary.mem)
    with leaving_no_trace(diary):
        supposed = diary.call("what_if", statements + changes, goal, ts=ts, **parts)

    if "rules" in parts:
        diary.batches.append(diary.call("install", parts["rules"]).id)
        diary.change("install", diary.batches[-1], parts["rules"])
    if "retract" in parts:
        diary.retract(parts["retract"], None)
    if "end" in parts:
        diary.end(parts["end"], ts)
    if statements:
        diary.observe(statements, ts)
    diary.apply(changes)

    after = state(diary.mem)
    check_answer(supposed, before[goal], after[goal])
    for goal in GOALS[:2]:
        check_changes(supposed.changes, goal.split("(")[0], before[goal], after[goal])


@seeds("LEMMALOG_WHAT_IFS", 6)
def test_supposing_observations(seed, tmp_path):
    diary = Diary(seed, tmp_path, crowded=seed % 3 == 0)
    with diary.mem, replayable(seed, lambda: diary.script):
        for _ in range(10):
            diary.step()
            diary.step()
            suppose_and_do(diary)
        with leaving_no_trace(diary), pytest.raises(lemmalog.ConflictError):
            diary.call("what_if", [*diary.statements(), ("Ann", "status", "bad")], GOALS[0], rules=RULES[0])
