"""The health of a space, as plain data. docs/daemon.md lists the fields."""

from dataclasses import asdict
from typing import Any

from lemmalog.dataflow.graph import Graph
from lemmalog.language.syntax import VIOLATIONS
from lemmalog.space.batches import Batches, batch_id
from lemmalog.space.subscriptions import Subscriptions
from lemmalog.space.transactions import Transactions


def status(graph: Graph, transactions: Transactions, batches: Batches, subscriptions: Subscriptions) -> dict[str, Any]:
    rules = {rule.text for source in batches.with_prelude().values() for rule in source.rules}
    tables, shards = graph.tables.values(), graph.shards()
    return {
        "epoch": transactions.epoch,
        "clock": transactions.now(),
        "rows": sum(table.size() for table in tables),
        "batches": len(batches.sources),
        "memory_bytes": sum(shard["memory_bytes"] for shard in shards),
        "shards": shards,
        "disk_bytes": transactions.log.bytes(),
        "subscriptions": len(subscriptions.feeds),
        "subscriber_lag": max((feed.lag(transactions.epoch) for feed in subscriptions.feeds), default=0),
        "faults": [
            asdict(fault) | {"transactions": n} for n, fault in transactions.faults.values() if fault.rule in rules
        ],
        "violations": [
            {"rule": table.relation.name.removeprefix(VIOLATIONS), "rows": table.size()}
            for table in tables
            if table.size() and table.relation.name.startswith(VIOLATIONS)
        ],
        "suspended": [{"batch": batch_id(epoch), "cause": cause} for epoch, cause in batches.suspended.items()],
    }
