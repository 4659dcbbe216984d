"""The tools of the MCP server. A method's docstring is what a model reads about it."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from lemmalog.client.blocking import Client
from lemmalog.desk import replies, surveys
from lemmalog.desk.replies import Reply
from lemmalog.times import read_time

READS, ADDS, REMOVES = "reads", "adds", "removes"
MOST_ROWS = 100_000
_LEAST_BUDGET, _MOST_BUDGET = 50, 20_000
_EPOCH = Field(description="An epoch from an earlier reply, not a time")


def _listed(value: object) -> object:
    """Some hosts send a list as its JSON text, and some models send one value for a list."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _lines(value: object) -> object:
    items = _listed(value)
    return "\n".join(items) if isinstance(items, list) and all(isinstance(item, str) for item in items) else value


def _name(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


def _names(value: object) -> object:
    items = _listed(value)
    return None if items is None else list(map(_name, items if isinstance(items, list) else [items]))


Lines = Annotated[str, BeforeValidator(_lines)]
Facts = Annotated[Lines, Field(description="One to a line: Subject --relation--> Object")]
Name = Annotated[str, BeforeValidator(_name)]
Time = Annotated[int | float | str | None, BeforeValidator(read_time)]
When = Annotated[Time, Field(description="Unix seconds or ISO 8601. Default: now")]
Offset = Annotated[int, Field(ge=0, description="Lines to skip")]
Fact = Annotated[str, Field(description="reports_to(Alice, Bob), or Alice --works_at--> Acme")]
Goal = Annotated[str, Field(description='Such as current("Alice", works_at, Org). Quote all but lowercase words')]

KINDS: dict[str, str] = {}


def _tool(kind: str) -> Callable[[Callable[..., Reply]], Callable[..., Reply]]:
    def register(method: Callable[..., Reply]) -> Callable[..., Reply]:
        KINDS[method.__name__] = kind
        return method

    return register


class Tools:
    """The server takes care of `offset`."""

    def __init__(self, mem: Callable[[], Client]) -> None:
        self._mem = mem

    @_tool(ADDS)
    def observe(self, facts: Facts, ts: When = None) -> Reply:
        """Record facts that hold from `ts` on. Add a confidence as --relation[0.6]--> (default 0.9). Use short,
        consistent names and no pronouns. A new value of an exclusive relation (works_at, status, ...) replaces the old
        one by itself."""
        return replies.observe(self._mem(), facts, ts)

    @_tool(ADDS)
    def remember(self, text: str, ts: When = None, speaker: str | None = None, thread: str | None = None) -> Reply:
        """Keep a text verbatim, for lemmalog_context to find. Rules cannot reason over it: observe its facts for
        that."""
        return replies.remember(self._mem(), text, ts, speaker, thread)

    @_tool(ADDS)
    def end(self, facts: Facts, ts: When = None) -> Reply:
        """Record that facts are no longer true, as of `ts`: someone left, something was fixed or sold. They stay true
        for the past. Use this, not lemmalog_retract, whenever the world has changed."""
        return replies.end(self._mem(), facts, ts)

    @_tool(REMOVES)
    def retract(
        self,
        facts: Facts,
        ts: Annotated[Time, Field(description="A time when it wrongly held, if it held several times")] = None,
    ) -> Reply:
        """Take back facts that were WRONG and never true. Conclusions built on them go, and values that they had
        replaced become current again. For a fact that is merely no longer true, use lemmalog_end instead."""
        return replies.retract(self._mem(), facts, ts)

    @_tool(REMOVES)
    def forget(
        self,
        entity: Name | None = None,
        fact: str | None = None,
        episode: Annotated[str | None, Field(description="An id such as ep3")] = None,
        preview: bool = False,
    ) -> Reply:
        """Erase one entity, fact or episode for good, from the history and the disk too. Only for a user's request to
        delete data; call it with preview=true first. To correct a fact, use lemmalog_end or lemmalog_retract."""
        return replies.forget(self._mem(), entity, fact, episode, preview)

    @_tool(READS)
    def context(
        self, query: str, budget_tokens: int = 1000, since: Annotated[int | None, _EPOCH] = None, valid_at: Time = None
    ) -> Reply:
        """Recall the facts and verbatim episodes that bear on a question in plain words. Start here. `since` adds
        what has changed after it."""
        return replies.context(
            self._mem(), query, min(max(budget_tokens, _LEAST_BUDGET), _MOST_BUDGET), since, valid_at
        )

    @_tool(READS)
    def query(self, goal: Goal, valid_at: Time = None, known_at: Time = None, offset: Offset = 0) -> Reply:
        """Answer a Datalog goal exactly: one atom, or several with commas, !negation and comparisons. Observed facts
        are current(Subject, relation, Object). Capitalised words are variables. `valid_at` asks what held at a time,
        and `known_at` by what was recorded then."""
        return replies.query(self._mem(), goal, None, MOST_ROWS, valid_at=valid_at, known_at=known_at)

    @_tool(READS)
    def query_deep(self, goal: Goal, offset: Offset = 0) -> Reply:
        """The same as lemmalog_query, which derives lazy relations on demand too."""
        return self.query(goal)

    @_tool(READS)
    def why(self, fact: Fact, valid_at: Time = None, known_at: Time = None, offset: Offset = 0) -> Reply:
        """The most confident proof of a fact, down to the episodes and agents that said so. Capitals are names here."""
        return replies.why(self._mem(), fact, valid_at=valid_at, known_at=known_at)._replace(succeeded=True)

    @_tool(READS)
    def why_not(self, fact: Fact, valid_at: Time = None, known_at: Time = None, offset: Offset = 0) -> Reply:
        """For a fact that does not hold: how close each rule comes, and the condition that fails."""
        return replies.why_not(self._mem(), fact, valid_at=valid_at, known_at=known_at)

    @_tool(READS)
    def what_if(
        self, goal: Goal, facts: Facts = "", retract: Lines = "", end: Lines = "", rules: Lines = "", offset: Offset = 0
    ) -> Reply:
        """Answer a goal as if `facts` were observed, others retracted or ended, and `rules` installed.
        Nothing is stored."""
        return replies.what_if(self._mem(), facts, goal, retract=retract, end=end, rules=rules or None)

    @_tool(READS)
    def history(self, entity: Name, relation: str | None = None, offset: Offset = 0) -> Reply:
        """All that was said of an entity, in order of time, with what was replaced, ended or withdrawn."""
        return replies.history(self._mem(), entity, relation)

    @_tool(READS)
    def escalations(self, offset: Offset = 0) -> Reply:
        """The open conflicts: several values at once for a relation that may allow only one. See lemmalog_resolve."""
        return replies.escalations(self._mem())

    @_tool(REMOVES)
    def resolve(
        self,
        subject: Name,
        relation: str,
        keep: Annotated[list[str] | None, BeforeValidator(_names)] = None,
        wrong: bool = False,
        ts: When = None,
    ) -> Reply:
        """Settle a conflict by keeping some values (default: all). The others end at `ts`, or are retracted if `wrong`.
        To settle it for every subject, install the rule `multivalued(relation).` or `exclusive(relation).` instead."""
        return replies.resolve(self._mem(), subject, relation, keep, wrong, ts)

    @_tool(ADDS)
    def canonicalize(
        self, facts: Annotated[Lines, Field(description="Lines of Name --alias_of--> Canonical")]
    ) -> Reply:
        """Record that names mean the same entity. Query current_canon(S, R, O) to see their facts merged."""
        return replies.canonicalize(self._mem(), facts)

    @_tool(ADDS)
    def install_rules(self, rules: Lines, lazy: bool = False) -> Reply:
        """Install Datalog rules, whose conclusions then stay up to date. Each ends with a period: reports_to(X, Y) :-
        current(X, manager, Y). Recursion, !negation, comparisons, arithmetic and count, sum, min, max, avg in heads all
        work. `lazy` derives only on demand, for very large relations."""
        return replies.install(self._mem(), rules, lazy)

    @_tool(REMOVES)
    def uninstall(self, id: Annotated[str, Field(description="An id such as b3")]) -> Reply:
        """Remove a batch of rules, and what it derived."""
        return replies.uninstall(self._mem(), id)

    @_tool(READS)
    def batches(self, offset: Offset = 0) -> Reply:
        """The installed batches of rules, with their ids."""
        return replies.batches(self._mem())

    @_tool(READS)
    def schema(self, offset: Offset = 0) -> Reply:
        """What the memory has: its relations with their sizes, and its rules. Look before you invent a name."""
        return surveys.schema(self._mem())

    @_tool(READS)
    def dump(self, pred: str | None = None, offset: Offset = 0) -> Reply:
        """List the facts of one relation, or by default the current and derived ones."""
        return surveys.dump(self._mem(), None if pred == "all" else pred, MOST_ROWS)

    @_tool(READS)
    def changes(self, since: Annotated[int, _EPOCH] = 0, offset: Offset = 0) -> Reply:
        """The facts that were added (+) and removed (-) after an epoch, by any agent. Pass its checkpoint next time."""
        return surveys.changes(self._mem(), since, 150)

    @_tool(READS)
    def save(self) -> Reply:
        """Never needed, since every write is saved before it returns. Tells where."""
        overview: dict[str, Any] = self._mem().overview()
        place = overview.get("data", "the daemon's data folder")
        return Reply(None, [f"saved in {place}" if place else "this daemon keeps nothing on disk"], (), bool(place))

    @_tool(READS)
    def run(self) -> Reply:
        """Never needed, since conclusions are always up to date. Tells the time."""
        return Reply(None, [f"+0 facts (clock {self._mem().status()['clock']})"])
