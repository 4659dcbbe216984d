"""A case in Pathway, on one worker. A relation is a table with the columns c0, c1 and so on.

The translation covers what the workloads use: a relation depends only on itself and on those defined before it, and an
aggregate comes last in its head.
"""

import json
import operator
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from queue import SimpleQueue

from cases import Timing, digest
from harness import limited

from lemmalog.language.syntax import Constant, variables

# Telemetry is off unless a licence key or a monitoring server is set. This also leaves the default of one worker.
for setting in [name for name in os.environ if name.startswith("PATHWAY_")]:
    del os.environ[setting]

import pathway as pw  # noqa: E402

TESTS = {"<": operator.lt, "\\=": operator.ne}
REDUCERS = {"count": lambda _: pw.reducers.count(), "max": pw.reducers.max}


def _columns(values):
    return {f"c{place}": value for place, value in enumerate(values)}


def _distinct(first, *others):
    table = first.concat_reindex(*others) if others else first
    return table.groupby(*table).reduce(*table)


def _value(term):
    return term.value if isinstance(term, Constant) else pw.this[term.name]


def _matches(atom, tables):
    """The rows that match an atom, with a column for each of its variables."""
    table, columns = tables[atom.name], {}
    for column, term in _columns(atom.terms).items():
        if isinstance(term, Constant):
            table = table.filter(pw.this[column] == term.value)
        elif not term.wildcard:
            columns[term.name] = pw.this[column]
    return table.select(**columns)


def _join(left, right, negated):
    on = [left[name] == right[name] for name in right.column_names() if name in left.column_names()]
    if negated:
        return (
            left.join_left(right, *on).select(*pw.left, found=right.id).filter(pw.this.found.is_none()).without("found")
        )
    return left.join(right, *on).select(**{name: side[name] for side in (right, left) for name in side.column_names()})


def _derive(rule, tables):
    """Joins go in the order written, with each comparison as early as it can be."""
    table, tests = None, list(rule.comparisons)
    for atom in rule.atoms:
        matches = _matches(atom, tables)
        table = matches if table is None else _join(table, matches, atom.negated)
        for test in [test for test in tests if {each.name for each in variables(test.terms)} <= {*table.keys()}]:
            table = table.filter(TESTS[test.operator](*map(_value, test.terms)))
            tests.remove(test)
    if not rule.aggregates:
        return table.select(**_columns(map(_value, rule.head.terms)))
    *keys, aggregate = rule.head.terms
    total = REDUCERS[aggregate.function](*map(_value, aggregate.terms))
    return table.groupby(*map(_value, keys)).reduce(**_columns([*map(_value, keys), total]))


def _define(name, rules, tables):
    recursive = [rule for rule in rules if any(atom.name == name for atom in rule.atoms)]
    base = [_derive(rule, tables) for rule in rules if rule not in recursive]
    if not recursive:
        repeats = len(rules) > 1 or not (rules[0].aggregates or _keeps_every_variable(rules[0]))
        return _distinct(*base) if repeats else base[0]

    def step(seed, **inner):
        return {name: _distinct(seed, *(_derive(rule, inner) for rule in recursive))}

    seed = _distinct(*base)
    used = {atom.name: tables[atom.name] for rule in recursive for atom in rule.atoms if atom.name != name}
    return pw.iterate(step, seed=seed.copy(), **used, **{name: pw.iterate_universe(seed)})[name]


def _keeps_every_variable(rule):
    return all(term in rule.head.terms for atom in rule.positives for term in variables(atom.terms))


class _Source(pw.io.python.ConnectorSubject):
    """Sends each transaction once the one before has reached every output. All inputs share it, and its clock."""

    def __init__(self, case, limit):
        super().__init__()
        self.finished, self.times, self._limit = SimpleQueue(), [], limit
        widest = max(case.types.values(), key=len)
        self.schema = pw.schema_builder(
            {
                name: pw.column_definition(dtype=kind, primary_key=True)
                for name, kind in {"relation": str, **_columns(widest)}.items()
            }
        )
        self._blank = _columns(kind() for kind in widest)
        self._transactions = [
            [({"relation": relation, **self._blank, **_columns(row)}, weight) for relation, row, weight in changes]
            for changes in ([(*fact, +1) for fact in case.facts_as_tuples()], *case.updates)
        ]

    def _transact(self, changes, tick):
        """A tick is a row of no relation. It comes out even if nothing else does."""
        start = time.perf_counter()
        for row, weight in changes:
            (self.next if weight > 0 else self.delete)(**row)
        (self.delete if tick % 2 else self.next)(relation="", **self._blank)
        self.commit()
        self.finished.get()
        return time.perf_counter() - start

    @property
    def _deletions_enabled(self):
        return True

    def run(self):
        self._transact([], 0)  # the engine has started
        with limited(self._limit):
            self.load = self._transact(self._transactions[0], 1)
        for tick, changes in enumerate(self._transactions[1:]):
            self.times.append(self._transact(changes, tick))
            if sum(self.times) > self._limit:
                break


def _rows(file, arity):
    weights, columns = Counter(), list(_columns(range(arity)))
    for change in map(json.loads, file.read_text().splitlines()):
        weights[tuple(change[column] for column in columns)] += change["diff"]
    return list(weights.elements())


def run(case, limit):
    source, rules, outputs = _Source(case, limit), case.plain_rules(), case.outputs()
    stream = pw.io.python.read(source, schema=source.schema, autocommit_duration_ms=None)
    tables = {
        name: stream.filter(pw.this.relation == name).select(*(pw.this[column] for column in _columns(types)))
        for name, types in case.types.items()
    }
    for name in dict.fromkeys(rule.head.name for rule in rules):
        tables[name] = _define(name, [rule for rule in rules if rule.head.name == name], tables)
    # No row of an output passes, but the tick has to wait for them all.
    waits = [tables[name].filter(pw.this.c0 != pw.this.c0).select() for name in outputs]
    ticks = stream.filter(pw.this.relation == "").select().concat_reindex(*waits)
    pw.io.subscribe(ticks, lambda **_: source.finished.put(None))
    with tempfile.TemporaryDirectory(dir=case.folder) as folder:
        for name in outputs:
            pw.io.jsonlines.write(tables[name], Path(folder, name))
        pw.run(monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)
        digests = {name: digest(_rows(Path(folder, name), arity)) for name, arity in outputs.items()}
    return Timing(source.load, digests, sum(source.times) / len(source.times), len(source.times))
