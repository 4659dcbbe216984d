"""Describes a graph, with what each operator has done."""

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.aggregate import Aggregation
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.execution import Meter
from lemmalog.dataflow.kernels.fixpoint import Fixpoint, Stratum
from lemmalog.dataflow.kernels.timeline import Timelines
from lemmalog.dataflow.plans import CircuitPlanner
from lemmalog.errors import brief
from lemmalog.results import Arrangement, Explanation, Operator


def explain(graph: Graph) -> Explanation:
    strata = [
        stratum for stratum in graph.strata() if stratum.circuits or any(t.kept or t.readers for t in stratum.tables)
    ]
    arrangements = [
        Arrangement(table.relation.name, table.kept, table.footprint(), [i.columns for i in table.live_indexes()])
        for stratum in strata
        for table in stratum.tables
    ]
    return Explanation([_stratum(stratum) for stratum in strata], arrangements)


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
