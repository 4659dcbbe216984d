"""Describes a graph, with what each operator has done."""

from collections import Counter
from collections.abc import Iterable, Sequence

from lemmalog.dataflow.kernels.aggregate import Aggregation
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.execution import Meter
from lemmalog.dataflow.kernels.fixpoint import Fixpoint, Stratum
from lemmalog.dataflow.kernels.timeline import Timelines
from lemmalog.dataflow.plans import CircuitPlanner
from lemmalog.errors import brief
from lemmalog.results import Arrangement, Explanation, Operator


def explain(strata: Iterable[Stratum]) -> Explanation:
    strata = [stratum for stratum in strata if stratum.circuits or any(t.size() or t.readers for t in stratum.tables)]
    arrangements = [
        Arrangement(table.relation.name, table.kept, table.footprint(), [i.columns for i in table.live_indexes()])
        for stratum in strata
        for table in stratum.tables
    ]
    return Explanation([_stratum(stratum) for stratum in strata], arrangements)


def add_up(shards: Sequence[Explanation]) -> Explanation:
    """Rows and bytes are summed. A time is the longest, since the shards work side by side."""
    stored: dict[str, Arrangement] = {}
    for each in (each for shard in shards for each in shard.arrangements):
        total = stored.setdefault(each.relation, Arrangement(each.relation, 0, 0, []))
        total.rows, total.bytes = total.rows + each.rows, total.bytes + each.bytes
        total.indexes = list(dict.fromkeys([*total.indexes, *each.indexes]))
    return Explanation(_add_up([shard.operators for shard in shards]), list(stored.values()))


def _add_up(shards: Iterable[Sequence[Operator]]) -> list[Operator]:
    alike: dict[object, list[Operator]] = {}
    for operators in shards:
        seen = Counter[object]()
        for each in operators:
            steps = tuple(step.label for step in each.inputs) if each.kind == "Plan" else ()
            seen[name := (each.kind, frozenset(each.label.split(", ")), steps)] += 1
            alike.setdefault((name, seen[name]), []).append(each)
    return [
        Operator(
            own[0].kind,
            own[0].label,
            sum(each.rows_in for each in own),
            sum(each.rows_out for each in own),
            max(each.seconds for each in own),
            _add_up(each.inputs for each in own),
        )
        for own in alike.values()
    ]


def _stratum(stratum: Stratum) -> Operator:
    rules = [_rule(circuit) for circuit in stratum.circuits]
    if isinstance(stratum, Aggregation):
        kind = "Aggregate"
    elif isinstance(stratum, Timelines):
        kind = "Timeline"
    else:
        kind = "Fixpoint" if isinstance(stratum, Fixpoint) and stratum.loops else "Distinct" if rules else "Input"
    names = ", ".join(brief(table.relation.name) for table in stratum.tables if table.stratum is stratum)
    meter = stratum.meter
    derivations = sum(rule.rows_out for rule in rules)
    return Operator(kind, names, meter.rows_in + derivations, meter.rows_out, meter.nanoseconds / 1e9, rules)


def _rule(circuit: Circuit) -> Operator:
    assert isinstance(circuit.planner, CircuitPlanner)
    plans = []
    for (title, labels), meters in circuit.planner.meters.items():
        steps = [_step(*label, meter) for label, meter in zip(labels, meters, strict=True)]
        seconds = sum(step.seconds for step in steps)
        plans.append(Operator("Plan", title, steps[0].rows_in, steps[-1].rows_out, seconds, steps))
    rows_in, rows_out = sum(plan.rows_in for plan in plans), sum(plan.rows_out for plan in plans)
    return Operator("Rule", brief(circuit.rule.text), rows_in, rows_out, sum(plan.seconds for plan in plans), plans)


def _step(kind: str, subject: str, meter: Meter) -> Operator:
    return Operator(kind, subject, meter.rows_in, meter.rows_out, meter.nanoseconds / 1e9)
