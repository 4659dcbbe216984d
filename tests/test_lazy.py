"""Lazy rules give the answers of eager ones, and store only what something keeps them for.

LEMMALOG_LAZY says how many histories to run, and LEMMALOG_FIRST_SEED where to start.
"""

from oracle.driver import Driver, play, seeds
from oracle.histories import History
from oracle.strata import reads, upstream
from oracle.syntax import Atom, find, parse_goal

CLOSURE = "path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z)."


def stored(mem, relation):
    return sum(each.rows for each in mem.explain().arrangements if each.relation == relation)


class LazyDriver(Driver):
    def check_space(self):
        """A relation that has only lazy rules, and that nothing keeps, stores only its facts."""
        super().check_space()
        space, self.checking = self.spaces[self.epoch], ["print(mem.explain())"]
        eager = [rule for rule in space.rules if space.rules.count(rule) > space.lazy_rules.count(rule)]
        goals = [parse_goal(goal) for replica in self.replicas.values() for goal in replica.rows]
        roots = {atom.relation for goal in goals for atom in find(Atom, *goal)}.union(*map(reads, eager))
        kept, mixed = upstream(space.rules, roots), {rule.head.relation for rule in eager}
        for relation in set(self.history.program.derived) - mixed:
            rows = (space.relations if relation in kept else space.facts).get(relation, ())
            assert stored(self.mem, relation) == len(rows), f"{relation} must store {len(rows)} rows"


class InquisitiveHistory(History):
    """Asks more goals, since each pattern of constants takes its own way through lazy rules."""

    def query(self):
        for _ in range(3):
            self.attempt(super().query)


@seeds("LEMMALOG_LAZY", 50)
def test_lazy_history_agrees_with_the_oracle(seed):
    play(InquisitiveHistory(seed, lazy=[0.5, 0.8, 1][seed % 3]), LazyDriver)


def test_a_lazy_relation_is_stored_only_while_something_depends_on_it(mem):
    mem.query("now(T)")  # from now on, the clock has a row
    mem.load("arc", [(n, n + 1) for n in range(20)])
    mem.install(CLOSURE, lazy=True)
    assert (mem.count("path(X, Y)"), stored(mem, "path")) == (210, 0)
    assert mem.status()["rows"] == 21

    with mem.subscribe("path(0, Y)"):
        batch = mem.install("cyclic(X) :- path(X, X).")
        assert stored(mem, "path") == 210
    assert stored(mem, "path") == 210

    mem.uninstall(batch)
    assert (mem.count("path(3, Y)"), stored(mem, "path")) == (17, 0)
    assert mem.status()["rows"] == 21


def test_a_lazy_relation_can_be_asked_in_every_pattern_of_constants(mem):
    """These are more patterns, and more goals, than rules are kept for."""
    rows = [(1,) * 9, (1, 1, 2) * 3, (2, 1, 1) * 3, (2, 0, 1) * 3, (3, 1, 1) * 3]
    goal = "wide(A, B, C, D, E, F, G, H, I)"
    mem.install(f"{goal} :- base(A, B, C, D, E, F, G, H, I), !hidden(A).", lazy=True)
    mem.install("hidden(A) :- base(A, 0, _, _, _, _, _, _, _).", lazy=True)
    mem.load("base", rows)
    shown = [row for row in rows if row[0] != 2]
    for mask in range(300):
        bound = [column for column in range(9) if mask >> column & 1]
        matching = [row for row in shown if all(row[column] == shown[0][column] for column in bound)]
        answer = mem.query(goal, {"ABCDEFGHI"[column]: shown[0][column] for column in bound})
        assert set(answer) == {tuple(own for column, own in enumerate(row) if column not in bound) for row in matching}
