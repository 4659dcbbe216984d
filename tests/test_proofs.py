"""An independent checker accepts what `why`, `evidence` and `why_not` say.

LEMMALOG_PROOFS says how many seeds to run, and LEMMALOG_FIRST_SEED where to start.
"""

from collections import defaultdict
from contextlib import suppress
from importlib.resources import files
from random import Random

from oracle.checker import Checker
from oracle.diaries import NAMES, Diary
from oracle.driver import Driver, play, replayable, seeds, spell
from oracle.evaluator import Undecided, evaluate, improve
from oracle.histories import History
from oracle.memory import POLICIES
from oracle.syntax import parse_program
from oracle.timed import TimedHistory
from oracle.values import normalise

# The checker needs the rules that proofs name. That they mean the right thing is for test_timeline.py to show.
PRELUDE = [
    clause
    for name in ("timeline", "believed", "policy", "aliases", "canonical")
    for clause in parse_program((files("lemmalog.memory") / "prelude" / f"{name}.dl").read_text())
]
SETTINGS = {*POLICIES, "_default", "_uncontested"}


def claims_of(space, batch_id):
    claims = defaultdict(dict)
    for (relation, row, source), confidence in space.claims.items():
        claims[relation, row][source if isinstance(source, str) else batch_id(source[1])] = confidence
    return claims


def examine(mem, checker, fact, script, **times):
    script.append(spell("why", [fact], times))
    checker.check_proof(mem.why(fact, **times), *fact)
    script[-1] = spell("evidence", [fact], times)
    assert mem.evidence(fact, **times) == checker.evidence(*fact, SETTINGS) - {"prelude"}
    script[-1] = spell("why_not", [fact], times)
    absence = mem.why_not(fact, **times)
    script[-1] += "".join(f"\n# {line}" for line in str(absence).splitlines())
    with suppress(Undecided):
        checker.check_absence(absence, *fact)
    script.pop()


class ProofDriver(Driver):
    def query(self, step):
        """The answers to goals have tests of their own."""

    def check_space(self):
        random, program, space = Random(self.epoch), self.history.program, self.spaces[self.epoch]
        if random.random() < 0.6:
            return
        times = {"valid_at": random.randrange(8)} if space.now is not None and random.random() < 0.3 else {}
        space = space.set_clock(times["valid_at"]) if times else space
        with suppress(Undecided):
            checker = Checker(space.rules, space.relations, claims_of(space, lambda name: self.batches[name].id))
            for relation in program.derived:
                rows = list(space.relations.get(relation, ()))
                for row in [*random.sample(rows, min(len(rows), 2)), tuple(map(normalise, program.row(relation)))]:
                    examine(self.mem, checker, (relation, row), self.checking, **times)


@seeds("LEMMALOG_PROOFS", 40)
def test_proofs_of_random_programs(seed):
    play((TimedHistory if seed % 4 == 0 else History)(seed, lazy=[0, 0.5, 1][seed % 3]), ProofDriver)


def prelude_checker(diary, times):
    model = diary.model.seen(**times)
    claims = claims_of(model.plain, lambda name: name)
    observations = diary.mem.query("observation(S, R, O, At, Ends, Order, Episode, Recorded, Withdrawn)", **times)
    for row, said in zip(sorted(observations, key=lambda row: row[5]), model.said, strict=True):
        assert (row[:3], *row[3:5], *row[6:]) == (*said[:3], *said[4:]), row
        claims["observation", row] = {said.episode: said.confidence}
    for clause in PRELUDE:
        if not clause.body:
            claims[clause.head.relation, clause.head.terms] = {"prelude": 1.0}
    facts = {name: model.prelude[name] for name in ("now", "believed")}
    for (relation, row), sources in claims.items():
        improve(facts.setdefault(relation, {}), row, max(sources.values()))
    rules = [clause for clause in PRELUDE if clause.body] + model.plain.rules
    relations = evaluate([rule for rule in rules if rule.head.relation != "believed"], facts)
    return Checker(rules, relations, claims, unbound=["believed"])


@seeds("LEMMALOG_PROOFS", 6)
def test_proofs_of_the_memory(seed):
    diary = Diary(seed, crowded=seed % 5 == 0)
    with diary.mem, replayable(seed, lambda: diary.script):
        for _ in range(4):
            for _ in range(8):
                diary.step()
            for times in ({}, diary.viewpoint()):
                checker = prelude_checker(diary, times)
                public = [name for name, rows in checker.relations.items() if rows and not name.startswith("_")]
                for relation in diary.random.sample(public, min(len(public), 8)):
                    row = diary.choice(list(checker.relations[relation]))
                    for fact in ((relation, row), (relation, (diary.choice(NAMES), *row[1:]))):
                        examine(diary.mem, checker, fact, diary.script, **times)


def test_a_solution_with_a_fault_is_no_member_of_a_spell(mem):
    mem.install("spell(since(At, Order), until(0), earliest(X)) :- said(At, Order, X).")
    mem.load("said", [(1, 1, 1), (1.5, 2, 1), ("2", 3, 1), (2, "x", 1), (2, 4, 1e19), (3, 5, 2)])
    proof = mem.why(("spell", *mem.query("spell(From, To, X)")))
    assert sorted(step.row for [step] in proof.members) == [(1, 1, 1), (3, 5, 2)]


def test_the_members_of_a_large_group_are_counted_beyond_a_thousand(mem):
    mem.install("total(sum(X)) :- item(X).")
    mem.load("item", [(n,) for n in range(1200)])
    mem.load("item", [(-1,)], source="rumour", confidence=0.5)
    proof = mem.why(("total", *mem.query("total(N)")))
    assert (len(proof.members), proof.omitted, proof.members[0][0].row) == (1000, 201, (-1,))
