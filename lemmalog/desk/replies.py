"""Each function does one operation, and says what came of it."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from lemmalog import texts
from lemmalog.client.blocking import Client
from lemmalog.desk import advice, pasted
from lemmalog.errors import LimitError, UsageError
from lemmalog.results import Answer, Batch
from lemmalog.times import Time
from lemmalog.values import Value, from_token, show_value, spell


class Reply(NamedTuple):
    result: Any
    """For programs."""
    lines: Iterable[str]
    notes: Iterable[str] = ()
    """Hints and warnings, which go with every page."""
    succeeded: bool = True


def observe(mem: Client, facts: str, ts: Time | None, **labels: str | None) -> Reply:
    result = mem.observe(pasted.unfenced(facts), ts, **labels)
    taken = bool(result.added + result.updated + result.noop)
    notes = [*advice.about_conflicts(result.escalations), *texts.remarks(result)]
    return Reply(result, texts.observed(result), notes, taken or not result.dropped)


def remember(mem: Client, text: str, ts: Time | None, speaker: str | None, thread: str | None) -> Reply:
    episode = mem.remember(text, ts, speaker, thread)
    return Reply({"episode": episode}, [f"episode={episode}"])


def retract(mem: Client, facts: str, ts: Time | None) -> Reply:
    result = mem.retract(pasted.unfenced(facts), ts)
    notes = [*advice.about_missing(mem, result.missing), *texts.remarks(result)]
    return Reply(result, texts.retraction(result), notes, bool(result.retracted) or not result.dropped)


def end(mem: Client, facts: str, ts: Time | None) -> Reply:
    result = mem.end(pasted.unfenced(facts), ts)
    notes = [*advice.about_missing(mem, result.missing), *texts.remarks(result)]
    return Reply(result, texts.ending(result), notes, bool(result.ended) or not result.dropped)


def canonicalize(mem: Client, facts: str) -> Reply:
    from lemmalog.memory.lines import read

    if other := next((said for said in read(facts).statements if said.relation != "alias_of"), None):
        raise UsageError(f"`{other.relation}` is no alias", "write `Name --alias_of--> Canonical`, or observe it")
    reply = observe(mem, facts, None)
    conflicts = sorted(show_value(name) for (name,) in mem.query("alias_conflict(Name)"))
    return reply._replace(lines=[*reply.lines, f"conflicts: {', '.join(conflicts[:50]) or 'none'}"])


def forget(mem: Client, entity: str | None, fact: str | None, episode: str | None, preview: bool) -> Reply:
    """What is erased also leaves this user's history of the REPL."""
    from lemmalog.repl import forgetting, history, syntax

    fact = fact and pasted.fact(fact)
    is_tainted = forgetting.traces(mem, entity, None if fact is None else syntax.fact(fact), episode)
    result = mem.forget(entity, fact=fact, episode=episode, preview=preview)
    if not preview:
        history.History().erase(is_tainted)
    hint = "hint: what is related stays, also in episodes. Forget each name that means the same"
    return Reply(result, texts.erasure(result), [hint] * bool(result.related))


def query(
    mem: Client, goal: str, bind: dict[str, Value] | None, most: int | None = None, **times: Time | None
) -> Reply:
    """With `most`, a larger answer is refused before it is fetched."""
    goal = pasted.goal(goal)
    if most and (count := mem.count(goal, bind, **times)) > most:
        raise LimitError(f"the goal has {count:,} answers", "narrow it with constants, or install a rule that counts")
    answer = mem.query(goal, bind, **times)
    return Reply(answer, _answers(answer), chain(advice.about_goal(mem, goal, answer), texts.remarks(answer)))


def what_if(mem: Client, facts: str, goal: str, **options: Any) -> Reply:
    goal = pasted.goal(goal)
    options |= {name: pasted.unfenced(options[name]) for name in ("retract", "end", "rules") if options.get(name)}
    result = mem.what_if(pasted.unfenced(facts), goal, **options)
    hints = () if result else advice.about_bare_names(mem, f"{goal}\n{options.get('rules') or ''}")
    return Reply(result, _answers(result), [*hints, *texts.supposition(result), *texts.remarks(result)])


def why(mem: Client, fact: str, **times: Time | None) -> Reply:
    """Of a fact that does not hold, it says why not."""
    fact = pasted.fact(fact)
    if proof := mem.why(fact, None, **times):
        return Reply(proof, str(proof).split("\n"))
    return Reply(None, str(mem.why_not(fact, None, **times)).split("\n"), succeeded=False)


def why_not(mem: Client, fact: str, **times: Time | None) -> Reply:
    absence = mem.why_not(pasted.fact(fact), None, **times)
    return Reply(absence, str(absence).split("\n"))


def evidence(mem: Client, fact: str, **times: Time | None) -> Reply:
    sources = mem.evidence(pasted.fact(fact), None, **times)
    return Reply(sources, or_else(map(show_value, sorted(sources, key=lambda name: (len(name), name))), "(no sources)"))


def history(mem: Client, entity: str, relation: str | None) -> Reply:
    entries = mem.history(from_token(entity), relation) or mem.history(entity, relation)
    hints = () if entries else advice.about_names(mem, spell(entity))
    return Reply(entries, or_else(map(texts.entry, entries), "(no history)"), hints)


def escalations(mem: Client) -> Reply:
    found = mem.escalations()
    return Reply(found, or_else(map(str, found), "(no escalations)"))


def resolve(mem: Client, subject: str, relation: str, keep: list[str] | None, wrong: bool, ts: Time | None) -> Reply:
    commit = mem.resolve(
        (from_token(subject), relation), list(map(from_token, keep)) if keep else None, wrong=wrong, ts=ts
    )
    return Reply(commit, [f"resolved epoch={commit.epoch}"], texts.remarks(commit))


def context(mem: Client, question: str, budget: int, since: int | None, valid_at: Time | None) -> Reply:
    found = mem.context(question, budget, since=since, valid_at=valid_at)
    return Reply(found, (found.text or "(nothing relevant)").split("\n"), texts.remarks(found))


def install(mem: Client, rules: str, lazy: bool) -> Reply:
    if not (rules := pasted.unfenced(rules)).strip():
        raise UsageError("there are no rules", "pass clauses such as boss(X, Y) :- current(X, manager, Y).")
    batch = mem.install(rules, lazy)
    own, shared = heads(batch), []
    for other in mem.batches():
        if other.id != batch.id and any(name in other.text for name in own):
            shared += [f"warning: {other.id} also defines `{name}`, and both apply" for name in own & heads(other)]
    notes = [*advice.about_rules(mem, rules, list(batch.warnings)), *texts.remarks(batch), *shared[:5]]
    return Reply(batch, [texts.installed(batch)], notes)


def uninstall(mem: Client, batch: str) -> Reply:
    commit = mem.uninstall(batch)
    return Reply(commit, [f"uninstalled {batch}"], texts.remarks(commit))


def batches(mem: Client) -> Reply:
    found = mem.batches()
    shown = (f"{batch.id}{' (lazy)' * batch.lazy}: {batch.text.strip()}" for batch in found)
    return Reply(
        found, or_else((line for text in shown for line in text.replace("\n", "\n  ").split("\n")), "(no rules)")
    )


def heads(batch: Batch) -> set[str]:
    from lemmalog.language.parser import parse_program  # lark is slow to import

    return {clause.head.name for clause in parse_program(batch.text) if not (clause.is_fact or clause.is_integrity)}


def _answers(answer: Answer) -> Iterator[str]:
    rows = (texts.binding(answer.columns, *each) for each in texts.in_order(answer))
    return or_else(rows, "(no answers)")


def or_else(lines: Iterable[str], nothing: str) -> Iterator[str]:
    empty = True
    for line in lines:
        empty = False
        yield line
    if empty:
        yield nothing
