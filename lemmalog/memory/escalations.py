"""Conflicts that the policy cannot settle: listing them, and settling them by hand."""

from collections.abc import Iterable, Sequence
from typing import Any

from lemmalog.errors import ConflictError, UsageError
from lemmalog.language.arithmetic import rank
from lemmalog.memory import lines
from lemmalog.memory.drafts import ALIAS_OF, Draft, require_prelude, rows
from lemmalog.memory.effects import Effects
from lemmalog.memory.lines import Statement
from lemmalog.reports import Escalation
from lemmalog.results import Commit
from lemmalog.space.space import Space
from lemmalog.times import check_time
from lemmalog.values import Value, canonical, spell

_MOST_IN_REPLY = 20


def escalations(space: Space) -> list[Escalation]:
    require_prelude(space)
    space.clock.tick()
    slots = sorted(rows(space, "escalation(S, R, _)"), key=lambda slot: tuple(map(rank, slot)))
    return [Escalation(subject, relation, _values(space, subject, relation)) for subject, relation in slots]


def raised(space: Space, statements: Iterable[Statement], effects: Effects, episode: str) -> list[Escalation]:
    """The escalations that an `observe` has opened or added to, each with its own value first."""
    new = dict.fromkeys(effects.new("escalation"))
    if not new:
        return []
    found = {(subject, relation): value for subject, relation, value in new}
    found |= {said[:2]: said.object for said in statements if said.triple in new}
    return [
        Escalation(
            *slot, [value, *(other for other in _values(space, *slot, _MOST_IN_REPLY) if other != value)], episode
        )
        for slot, value in found.items()
    ]


def resolve(space: Space, agent: str, slot: Any, keep: Any, wrong: bool, ts: object) -> Commit:
    draft, at = Draft(space, agent), check_time(ts, "ts")
    if not isinstance(slot, tuple | list) or len(slot) != 2:
        raise UsageError("this is not an escalation", "pass one from `escalations`, or (subject, relation)")
    subject, relation = canonical(slot[0]), lines.check_relation(slot[1])
    if not rows(space, "escalation(S, R, _)", {"S": subject, "R": relation}):
        cause = f"there is no escalation for `{relation}` of {spell(subject)}"
        raise ConflictError(cause, "list those that are open with `escalations`")
    values = _values(space, subject, relation)
    several = isinstance(keep, Sequence) and not isinstance(keep, str)
    kept = set(values if keep is None else map(canonical, keep if several else [keep]))
    if strangers := kept.difference(values):
        choices = ", ".join(map(spell, values[:_MOST_IN_REPLY]))
        raise UsageError(f"{spell(strangers.pop())} is not one of the values", f"keep some of {choices}")
    others = [Statement(subject, relation, value) for value in values if value not in kept]
    if wrong:
        for other in others:
            draft.withdraw(other.triple, None)
    elif others:
        at = draft.now if at is None else at
        for other in others if at < draft.now else ():
            bind = {"S": subject, "R": relation, "O": other.object, "At": at, "Now": draft.now}
            if rows(space, "edge(S, R, O, From, _, _), At < From, From =< Now", bind):
                raise UsageError(f"{spell(other.object)} starts after `ts`", "pass a later time, or `wrong=True`")
        draft.state(others, at, draft.add_episode("\n".join(lines.show(*other) for other in others), at), ends=True)
    if relation == ALIAS_OF and not wrong:
        draft.change([("alias", (subject, other.object), -1) for other in others])
    if len(kept) > 1 or not others:
        draft.change([("_accepted", (subject, relation, value), 1) for value in kept])
    return space.edit(draft.edits(), lambda _: None)


def _values(space: Space, subject: Value, relation: str, most: int = 0) -> list[Value]:
    if relation == ALIAS_OF:
        found = rows(space, "alias(S, O)", {"S": subject}, most)
    else:
        found = rows(space, "current(S, R, O)", {"S": subject, "R": relation}, most)
    return sorted((value for (value,) in found), key=rank)
