"""Why a fact, or an answer to a goal, holds; or why it does not."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from lemmalog.client.blocking import Client
from lemmalog.desk import pasted
from lemmalog.errors import UsageError
from lemmalog.language.arithmetic import NoResultError, value_of
from lemmalog.language.parser import parse_goal
from lemmalog.language.syntax import Term, Variable, variables
from lemmalog.proofs import Proof
from lemmalog.times import Time
from lemmalog.ui.spelling import read_bind, read_times, write_row, write_value
from lemmalog.values import Row, Value

_MOST_STEPS, _MOST_MEMBERS, _MOST_SOURCES, _MOST_ATTEMPTS = 2000, 50, 20, 20
Times = Mapping[str, Time | None]


def why(client: Client, fact: str, bind: str = "", valid_at: str = "", known_at: str = "") -> dict[str, Any]:
    """With `bind`, `fact` is a goal and that is one of its answers: each of its atoms is explained."""
    times = read_times(valid_at, known_at)
    facts = _witness(client, fact, read_bind(bind), times) if bind else [pasted.fact(fact)]
    return {"verdicts": [_verdict(client, each, times) for each in facts]}


def _witness(client: Client, text: str, bind: dict[str, Value], times: Times) -> list[tuple[str, Row]]:
    """The facts under an answer. Where the goal has `_`, those of the most confident solution."""
    goal = parse_goal(text)
    blanks = {term for atom in goal.positives for term in variables(atom.terms) if term.anonymous}
    if blanks:
        prefix = "Blank" + "_" * max(map(len, bind), default=0)  # longer than any variable of the goal
        names: dict[Term, Term] = {term: Variable(f"{prefix}{number}") for number, term in enumerate(blanks)}
        goal = goal.substitute(names)
        answer = client.query(", ".join(map(str, (*goal.atoms, *goal.comparisons))), bind, **times)
        if not answer:
            raise UsageError("no facts fit the goal with these values", "to see why not, name a fact without `_`")
        best = answer[answer.confidences.index(max(answer.confidences))]
        bind = bind | dict(zip(answer.columns, best, strict=True))
    values: dict[Term, Value] = {Variable(name): value for name, value in bind.items()}
    try:
        return [(atom.name, tuple(value_of(term, values) for term in atom.terms)) for atom in goal.positives]
    except (KeyError, NoResultError):
        raise UsageError("these values are not an answer to the goal", "run the query again") from None


def _verdict(client: Client, fact: str | tuple[str, Row], times: Times) -> dict[str, Any]:
    if proof := client.why(fact, None, **times):
        return {"steps": _steps(proof), "remarks": proof.warnings}
    absence = client.why_not(fact, None, **times)
    attempts = [
        asdict(attempt) | {"bindings": {name: write_value(value) for name, value in attempt.bindings.items()}}
        for attempt in absence.attempts[:_MOST_ATTEMPTS]
    ]
    fields = {"relation": absence.relation, "row": write_row(absence.row), "holds": absence.holds}
    return fields | {"attempts": attempts, "reason": absence.reason, "remarks": absence.warnings}


def _steps(proof: Proof) -> list[dict[str, Any]]:
    """Nearest the root first, referring to each other by position. The page asks anew for what is under a `cut` one."""
    found, positions, steps = [proof], {proof: 0}, []

    def place(step: Proof) -> int:
        if step not in positions:
            positions[step] = len(found)
            found.append(step)
        return positions[step]

    for step in found:
        cut = len(found) > _MOST_STEPS and bool(step.premises or step.members)
        groups = [] if cut else [step.premises] if step.premises else step.members[:_MOST_MEMBERS]
        steps.append(
            {name: getattr(step, name) for name in ("relation", "confidence", "kind", "rule", "label")}
            | {"row": write_row(step.row), "cut": cut, "members": len(step.members) + step.omitted}
            | {"groups": [[place(each) for each in group] for group in groups]}
            | {"sources": [asdict(source) for source in step.sources[:_MOST_SOURCES]], "asserters": len(step.sources)}
        )
    return steps
