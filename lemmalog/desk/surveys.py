"""Replies about a whole space: what it has, all of its facts, and what has changed."""

from collections.abc import Iterator
from dataclasses import asdict
from difflib import get_close_matches

from lemmalog import texts
from lemmalog.client.blocking import Client
from lemmalog.desk.advice import has_prelude
from lemmalog.desk.replies import Reply, batches, heads, or_else
from lemmalog.errors import LimitError, UsageError
from lemmalog.names import BUILT_IN, whole
from lemmalog.results import Update
from lemmalog.times import show_time
from lemmalog.values import show_value

_MOST_OBSERVED = 200


def own_relations(mem: Client) -> tuple[dict[str, int], dict[str, int]]:
    """`current` and the relations that are not built in: those that are stored, and the lazy ones."""
    relations = mem.relations()
    if has_prelude(relations):
        relations = {"current": 3} | {name: arity for name, arity in relations.items() if name not in BUILT_IN}
    lazy = {name: relations.pop(name) for batch in mem.batches() if batch.lazy for name in heads(batch) & {*relations}}
    return relations, lazy


def schema(mem: Client) -> Reply:
    (stored, lazy), status, observed = own_relations(mem), mem.status(), {}
    sizes: dict[str, int | str] = dict.fromkeys(lazy, "lazy")
    for name, arity in stored.items():
        try:
            sizes[name] = mem.count(whole(name, arity))
        except LimitError:
            sizes[name] = "suspended"
    lines = [f"epoch={status['epoch']} clock={show_time(status['clock'])}"]
    if has_prelude(mem.relations()) and sizes["current"] != "suspended":
        policies = {row[0]: name for name in ("multivalued", "exclusive") for row in mem.query(f"{name}(R)")}
        names = sorted(mem.query("current(_, R, _)"), key=str)
        observed = {name: mem.count("current(_S, R, _O)", {"R": name}) for (name,) in names[:_MOST_OBSERVED]}
        episodes, conflicts = mem.count(whole("episode", 7)), mem.count("escalation(S, R, _)")
        lines += [f"episodes={episodes} escalations={conflicts}", "observed, as current(Subject, relation, Object):"]
        for each, count in observed.items():
            lines.append(f"  {show_value(each)}: {count}" + (f" ({policies[each]})" if each in policies else ""))
        lines += [f"  ({len(names) - len(observed)} more)"] * (len(names) > len(observed))
        lines.append(
            f"built in: {', '.join(f'{name}/{arity}' for name, arity in mem.relations().items() if name in BUILT_IN)}"
        )
    arities, rules = stored | lazy, batches(mem)
    lines += ["relations:", *(f"  {name}/{arity}: {sizes[name]}" for name, arity in arities.items())]
    lines += ["rules:", *(f"  {line}" for line in rules.lines)]
    lines += [f"suspended {each['batch']}: {each['cause']}" for each in status["suspended"]]
    relations = {name: {"arity": arity, "rows": sizes[name]} for name, arity in arities.items()}
    return Reply(
        {"epoch": status["epoch"], "relations": relations, "observed": observed, "batches": rules.result}, lines
    )


def dump(mem: Client, name: str | None, most: int | None = None) -> Reply:
    """Without a name, the relations that are stored and not built in, and `current`."""
    relations = mem.relations()
    if name and name not in relations:
        close = "".join(f"did you mean `{each}`? Or " for each in get_close_matches(name, relations, 1))
        raise UsageError(
            f"there is no relation {show_value(name)}", f"{close}see the schema; observed facts are in `current`"
        )
    goals = {
        own: whole(own, arity) for own, arity in ({name: relations[name]} if name else own_relations(mem)[0]).items()
    }
    if most and (count := sum(map(mem.count, goals.values()))) > most:
        raise LimitError(f"there are {count:,} facts", "name one relation, or query for a part")
    answers = {own: mem.query(goal) for own, goal in goals.items()}
    facts = (texts.fact(own, row) for own, answer in answers.items() for row, _ in texts.in_order(answer))
    return Reply({own: list(answer) for own, answer in answers.items()}, or_else(facts, "(empty)"))


def changes(mem: Client, since: int, most: int | None = None) -> Reply:
    """With `most`, it stops at the end of the epoch that reaches so many."""
    epoch, goals = mem.status()["epoch"], [whole(*each) for each in own_relations(mem)[0].items()]
    updates, count, reached = list[Update](), 0, epoch
    if goals:
        with mem.subscribe(goals, since=since) as feed:
            while reached == epoch and (update := feed.poll(0)):
                updates.append(update)
                count += len(update.events)
                if (most and count >= most) or update.epoch > epoch:
                    reached = update.epoch

    def lines() -> Iterator[str]:
        yield from (texts.event(event) for update in updates for event in update.events)
        yield f"checkpoint: since={reached}"

    return Reply({"epoch": reached, "updates": list(map(plain, updates))}, lines(), [f"epoch={max(epoch, reached)}"])


def plain(update: Update) -> dict[str, object]:
    return {"epoch": update.epoch, "events": [{"kind": type(each).__name__} | asdict(each) for each in update.events]}
