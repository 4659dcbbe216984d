"""The agent memory agrees with a plain model of it, whatever is said and in whatever order.

LEMMALOG_TIMELINES says how many seeds to run, and LEMMALOG_FIRST_SEED where to start.
"""

import itertools
from random import Random

from oracle.diaries import NAMES, USER_GOALS, Diary
from oracle.driver import replayable, seeds, spell
from oracle.evaluator import answer, evaluate
from oracle.memory import Memory
from oracle.replica import differences, weighed
from oracle.syntax import parse_goal
from oracle.values import FOREVER

import lemmalog

TIMELINE_GOALS = ["edge(S, R, O, From, To, Asserted)", "current(S, R, O)"]
ALIAS_GOALS = ["alias(N, C)", "current_canon(S, R, O)"]
UNWEIGHTED_GOALS = [
    "aliased(N)",
    "alias_conflict(N)",
    "entity(X)",
    "maps_to(X, Y)",
    "same_as(X, Y)",
    "escalation(S, R, O)",
]
GOALS = TIMELINE_GOALS + ALIAS_GOALS + UNWEIGHTED_GOALS + USER_GOALS


def relations_of(model):
    aliases = {
        name: rows if isinstance(rows, dict) else dict.fromkeys(rows, 1.0) for name, rows in model.aliases.items()
    }
    return evaluate(model.plain.rules, model.plain.facts | model.prelude | aliases)


def compare(goal, actual, relations, bind=None):
    expected = answer(parse_goal(goal), bind or {}, relations)
    wrong = differences(dict.fromkeys(actual, 1.0) if goal in UNWEIGHTED_GOALS else actual, expected)
    assert not wrong, f"{goal}: {wrong}"


def check_goals(diary, goals, **times):
    relations = relations_of(diary.model.seen(**times))
    for goal in [*goals, "believed(S, R, O, T)"]:
        [atom] = parse_goal(goal)
        bind = {diary.choice(atom.terms).name: diary.choice(NAMES)} if diary.chance(0.3) else {}
        bind |= {"T": diary.random.randrange(diary.span)} if atom.relation == "believed" else {}
        diary.script.append(spell("query", [goal, bind], times))
        compare(goal, weighed(diary.mem.query(goal, bind, **times)), relations, bind)
        diary.script.pop()


def check_evidence(diary, **times):
    model = diary.model.seen(**times)
    renamed = {name for name, canonical in model.aliases["maps_to"] if name != canonical}
    touched = renamed | {canonical for name, canonical in model.aliases["maps_to"] if name in renamed}
    held = list(model.holding(model.now).values())
    for edge in diary.random.sample(held, min(len(held), 2)):
        for relation in ["current", "current_canon"][: 1 + touched.isdisjoint(edge.triple)]:
            sources = diary.mem.evidence((relation, edge.triple), **times)
            assert sources == {each.episode for each in edge.members}, f"{relation}{edge.triple} at {times}"


def check_history(diary):
    entity = diary.choice(NAMES)
    actual = [
        (
            e.subject,
            e.relation,
            e.object,
            e.at,
            e.ends,
            round(e.confidence, 6),
            e.episode,
            e.recorded,
            e.withdrawn or FOREVER,
            e.status,
            e.until,
        )
        for e in diary.mem.history(entity)
    ]
    expected = [(*said.triple, *said[1:], status, until) for said, status, until in diary.model.history(entity)]
    assert actual == expected, f"the history of {entity}"


def check_escalations(diary):
    open_values = {(each.subject, each.relation, value) for each in diary.mem.escalations() for value in each.values}
    own_aliases = {(name, "alias_of", name) for name in NAMES}  # which are no aliases
    assert open_values - own_aliases == diary.model.aliases["escalation"] - own_aliases


class Follower:
    """Replays a subscription, and keeps its updates for `since` to be compared with."""

    def __init__(self, diary, goals):
        self.diary, self.goals = diary, goals
        self.rows, self.updates = {goal: {} for goal in goals}, []
        self.feed = diary.call("subscribe", *goals)

    def check(self):
        for update in iter(lambda: self.feed.poll(0), None):
            self.updates.append(update)
            for event in update.events:
                rows = self.rows[event.goal]
                if isinstance(event, lemmalog.Cleared):
                    rows.clear()
                elif isinstance(event, lemmalog.Retracted):
                    assert rows.pop(event.row) == event.confidence, event
                else:
                    assert event.row not in rows, event
                    rows[event.row] = event.confidence
        relations = relations_of(self.diary.model)
        for goal, rows in self.rows.items():
            compare(goal, rows, relations)

    def check_since(self):
        since = self.diary.random.randint(self.updates[0].epoch, self.updates[-1].epoch)
        with self.diary.call("subscribe", *self.goals, since=since) as feed:
            replayed = list(iter(lambda: feed.poll(0), None))
        self.diary.script[-1] += ".close()"
        assert summary(replayed) == summary(update for update in self.updates if update.epoch > since)


def summary(updates):
    return [(update.epoch, {(event.goal, event) for event in update.events}) for update in updates]


@seeds("LEMMALOG_TIMELINES", 8)
def test_every_order_of_arrival_gives_the_same_timeline(seed):
    """Except within one second, where the later commit wins. Each order has a subject of its own."""
    random = Random(seed)
    relation = random.choice(["works_at", "works_at", "tag"])
    times = random.sample(range(9), 4) if seed % 2 else random.choices(range(3), k=4)
    calls = [(random.choice("AAB"), random.choice([0.9, 0.5]), at, random.random() < 0.3) for at in times]
    timelines = set()
    with lemmalog.open(clock=5) as mem:
        for subject, order in enumerate(itertools.permutations(calls)):
            model = Memory(5)
            for value, confidence, at, ends in order:
                (mem.end if ends else mem.observe)([(subject, relation, value, confidence)], ts=at)
                model = model.say([(subject, relation, value, confidence)], at, ends)
            for goal in TIMELINE_GOALS:
                compare(goal, weighed(mem.query(goal, {"S": subject})), model.prelude, {"S": subject})
            timelines.add(frozenset(weighed(mem.query(TIMELINE_GOALS[0], {"S": subject})).items()))
    assert len(timelines) == 1 or len(set(times)) < len(times)


@seeds("LEMMALOG_TIMELINES", 12)
def test_memory_agrees_with_its_model(seed, tmp_path):
    diary = Diary(seed, tmp_path if seed % 4 == 0 else None, crowded=seed % 3 == 0)
    with replayable(seed, lambda: diary.script):
        # A subscription that reads `now` through lazy rules would get a snapshot for its `since`.
        timeless = [goal for goal in GOALS if goal not in ("tenure(X, N)", "recent(X, O)", "trusted(X, O)")]
        followers = []
        for number in range(40):
            if number % 20 == 0:
                followers = [Follower(diary, diary.random.sample(goals, 3)) for goals in (timeless, GOALS)]
            diary.step()
            check_goals(diary, TIMELINE_GOALS + diary.random.sample(GOALS, 5))
            check_history(diary)
            check_escalations(diary)
            check_evidence(diary)
            if diary.chance(0.4):
                times = diary.viewpoint()
                check_goals(diary, diary.random.sample(GOALS, 3), **times)
                check_evidence(diary, **times)
            for follower in followers:
                follower.check()
            if diary.chance(0.1):
                followers[0].check_since()
            if number % 20 == 19:
                for follower in followers:
                    follower.feed.close()
                if diary.folder:
                    diary.reopen()
                check_goals(diary, GOALS)
        diary.mem.close()
