"""A long history of jobs, managers and tastes amid small talk, and questions whose answers the generator knows."""

import random
import time
from collections import defaultdict
from typing import NamedTuple

from lemmalog.client.embedded import open as open_memory
from lemmalog.recall.layout import count_tokens

_RULES = """
    reports_to(X, Y) :- current(X, manager, Y).
    reports_to(X, Z) :- reports_to(X, Y), current(Y, manager, Z).
"""
_PAIRS, _ASKED_ABOUT, _BUDGET = 40, 5, 400


class Score(NamedTuple):
    right: int
    asked: int


class Outcome(NamedTuple):
    seed: int
    employers: Score
    reachability: Score
    likes: Score
    employers_in_context: Score
    supersessions: int
    context_tokens: int
    transcript_tokens: int
    milliseconds_per_turn: float

    def accuracy(self) -> float:
        scores = self.employers, self.reachability, self.likes, self.employers_in_context
        return sum(score.right for score in scores) / max(sum(score.asked for score in scores), 1)


def run(seed: int, turns: int = 1000, people: int = 30, organisations: int = 8) -> Outcome:
    """Someone's manager is always an earlier person, so that there are pairs of both kinds to ask about."""
    draw, names = random.Random(seed), [f"person{number}" for number in range(people)]
    employers, managers, likes = dict[str, str](), defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    transcript = []
    for turn in range(turns):
        person = names[number := draw.randrange(people)]
        if turn % 4 == 0:
            employers[person] = f"org{draw.randrange(organisations)}"
            transcript.append(f"{person} --works_at--> {employers[person]}")
        elif turn % 4 == 1 and number:
            managers[person].add(manager := draw.choice(names[:number]))
            transcript.append(f"{person} --manager--> {manager}")
        elif turn % 4 == 2:
            likes[person].add(thing := f"thing{draw.randrange(20)}")
            transcript.append(f"{person} --likes--> {thing}")
        else:
            transcript.append(f"Small talk about the weather, at turn {turn}.")
    above: dict[str, set[str]] = {}
    for person in names:
        above[person] = managers[person].union(*(above[manager] for manager in managers[person]))
    pairs = [(person, other) for person in names for other in names if person != other]
    kinds = ([pair for pair in pairs if (pair[1] in above[pair[0]]) == truth] for truth in (True, False))
    sampled = [pair for own in kinds for pair in draw.sample(own, min(len(own), _PAIRS // 2))]

    with open_memory() as mem:
        mem.install(_RULES)
        start = time.perf_counter()
        supersessions = sum(mem.observe(line, 10 * turn).updated for turn, line in enumerate(transcript))
        elapsed = time.perf_counter() - start

        def values(person: str, relation: str) -> set[object]:
            return {value for (value,) in mem.query("current(S, R, O)", {"S": person, "R": relation})}

        asked = draw.sample(sorted(employers), min(len(employers), _ASKED_ABOUT))
        context = mem.context(f"Where do {', '.join(asked)} work?", _BUDGET)
        shown = {fact.row for fact in context.facts if fact.holds and fact.row[1] == "works_at"}
        checks = (
            [values(person, "works_at") == {employer} for person, employer in employers.items()],
            [bool(mem.count("reports_to(X, Y)", {"X": x, "Y": y})) == (y in above[x]) for x, y in sampled],
            [values(person, "likes") == things for person, things in likes.items()],
            [{row[2] for row in shown if row[0] == person} == {employers[person]} for person in asked],
        )
    first, second, third, fourth = (Score(sum(own), len(own)) for own in checks)
    sizes = context.tokens, count_tokens("\n".join(transcript))
    return Outcome(seed, first, second, third, fourth, supersessions, *sizes, elapsed * 1e3 / turns)
