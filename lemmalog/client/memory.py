"""The memory's operations as every interface offers them. They only put their arguments in plain form."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lemmalog.client.requests import Call
from lemmalog.proofs import Absence, Proof
from lemmalog.reports import Ending, Entry, Erasure, Escalation, Observed, Retraction, Supposition
from lemmalog.results import Commit
from lemmalog.times import Time, check_time
from lemmalog.values import Value

Bind = Mapping[str, Value]
Facts = str | Iterable[str | Sequence[Any]]
"""Lines of `Subject --relation[confidence]--> Object`, or a list of such lines and of tuples."""
Fact = str | Sequence[Any]
"""An atom, such a line, or a relation and a row."""


def plain_bind(bind: Bind | None) -> Any:
    return {str(name): value for name, value in bind.items()} if isinstance(bind, Mapping) else bind


def times(valid_at: Time | None, known_at: Time | None) -> dict[str, int | None]:
    return {"valid_at": check_time(valid_at, "valid_at"), "known_at": check_time(known_at, "known_at")}


def _listed(facts: Any) -> Any:
    if hasattr(facts, "tolist"):
        return facts.tolist()
    return list(facts) if isinstance(facts, Iterable) and not isinstance(facts, str | bytes | Mapping) else facts


def _statements(facts: object) -> Any:
    """One tuple may stand for a list of it."""
    if isinstance(facts, tuple) and len(facts) in (3, 4) and isinstance(facts[1], str) and "-->" not in facts[1]:
        return [facts]
    return _listed(facts)


class MemoryCalls(ABC):
    _agent: str

    @abstractmethod
    def _perform(self, operation: str, result: Any, **arguments: object) -> Call[Any]:
        """`result` is the type of what the operation returns."""

    def observe(
        self, facts: Facts, ts: Time | None = None, *, speaker: str | None = None, thread: str | None = None
    ) -> Call[Observed]:
        """Record that these facts hold from `ts` on, which is now by default. The text is kept as an episode."""
        return self._say("observe", Observed, facts, ts, speaker=speaker, thread=thread)

    def end(self, facts: Facts, ts: Time | None = None) -> Call[Ending]:
        """Record that these facts stopped being true at `ts`. Nothing that they superseded returns."""
        return self._say("end", Ending, facts, ts)

    def retract(self, facts: Facts, ts: Time | None = None) -> Call[Retraction]:
        """Take back facts that were wrong: their latest spell, or that at `ts`. What they superseded returns."""
        return self._say("retract", Retraction, facts, ts)

    def forget(
        self,
        entity: Value | None = None,
        *,
        fact: Fact | None = None,
        episode: str | None = None,
        preview: bool = False,
    ) -> Call[Erasure]:
        """Erase an entity, a fact or an episode for good, history included. A `preview` only tells what would go."""
        return self._perform(
            "preview_forget" if preview else "forget", Erasure, entity=entity, fact=fact, episode=episode
        )

    def history(self, entity: Value, relation: str | None = None) -> Call[list[Entry]]:
        """Every observation that has the entity as its subject or object, in order of time."""
        return self._perform("history", list[Entry], entity=entity, relation=relation)

    def escalations(self) -> Call[list[Escalation]]:
        """The conflicts that are open."""
        return self._perform("escalations", list[Escalation])

    def resolve(
        self,
        escalation: Escalation | tuple[Value, str],
        keep: Value | Sequence[Value] | None = None,
        *,
        wrong: bool = False,
        ts: Time | None = None,
    ) -> Call[Commit]:
        """Settle a conflict by keeping some values, by default all. The others end at `ts`, or were `wrong`."""
        slot = (escalation.subject, escalation.relation) if isinstance(escalation, Escalation) else escalation
        return self._perform(
            "resolve",
            Commit,
            agent=self._agent,
            slot=slot,
            keep=_listed(keep),
            wrong=bool(wrong),
            ts=check_time(ts, "ts"),
        )

    def set_clock(self, time: Time) -> Call[Commit]:
        """Move a manual clock forward."""
        return self._perform("set_clock", Commit, time=check_time(time, "time"))

    def why(
        self, fact: Fact, bind: Bind | None = None, *, valid_at: Time | None = None, known_at: Time | None = None
    ) -> Call[Proof | None]:
        """The most confident proof of a fact, or None if it does not hold."""
        return self._perform("why", Proof | None, fact=fact, bind=plain_bind(bind), **times(valid_at, known_at))

    def evidence(
        self, fact: Fact, bind: Bind | None = None, *, valid_at: Time | None = None, known_at: Time | None = None
    ) -> Call[set[str]]:
        """The sources under all derivations of a fact."""
        return self._perform("evidence", set[str], fact=fact, bind=plain_bind(bind), **times(valid_at, known_at))

    def why_not(
        self, fact: Fact, bind: Bind | None = None, *, valid_at: Time | None = None, known_at: Time | None = None
    ) -> Call[Absence]:
        """For each rule, the closest that it comes to deriving a fact."""
        return self._perform("why_not", Absence, fact=fact, bind=plain_bind(bind), **times(valid_at, known_at))

    def what_if(
        self,
        facts: Facts | None,
        goal: str,
        bind: Bind | None = None,
        *,
        retract: Facts | None = None,
        end: Facts | None = None,
        rules: str | None = None,
        ts: Time | None = None,
    ) -> Call[Supposition]:
        """The answer that a goal would have after these observations or changes, and what else would change."""
        arguments = {"goal": goal, "bind": plain_bind(bind), "retract": _statements(retract), "end": _statements(end)}
        return self._say("what_if", Supposition, facts, ts, rules=rules, **arguments)

    def _say(self, operation: str, result: Any, facts: object, ts: Time | None, **arguments: object) -> Call[Any]:
        return self._perform(
            operation, result, agent=self._agent, facts=_statements(facts), ts=check_time(ts, "ts"), **arguments
        )
