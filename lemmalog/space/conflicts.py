"""Words for a transaction that a guard or an integrity rule refuses."""

from collections.abc import Sequence

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.errors import ConflictError, brief
from lemmalog.language.program import Program
from lemmalog.language.syntax import VIOLATIONS
from lemmalog.values import Row, spell

ROWS_KEPT = 10
_ROWS_SHOWN = 3


def conflict(
    cause: str, fix: str, columns: Sequence[str] = (), rows: Sequence[Row] = (), total: int = 0
) -> ConflictError:
    named = [dict(zip(columns, row, strict=True)) for row in rows[:ROWS_KEPT]]
    shown = [
        ", ".join(f"{name} = {brief(spell(value), 60)}" for name, value in row.items()) for row in named[:_ROWS_SHOWN]
    ]
    if columns and rows:
        cause += f", where {'; '.join(shown)}" + (f" (and {total - len(shown):,} more)" if total > len(shown) else "")
    error = ConflictError(cause, fix)
    error.rows = named
    return error


def check_integrity(changed: Sequence[Arrangement], graph: Graph, program: Program) -> None:
    """Refuse new violations. Those that a tick of the clock brought about stand, and block nothing."""
    for table in changed:
        if table.relation.name.startswith(VIOLATIONS):
            lost, gained = graph.delta(table)
            standing = set(lost.rows(0, lost.count))  # which are among the gained if only their confidence changed
            if new := [row for row in gained.rows(0, lost.count + ROWS_KEPT) if row not in standing]:
                rule = program.rules_for(table.relation.name)[0]
                cause = f"this would break the integrity rule `{brief(rule.text)}`"
                fix = "retract what conflicts, in the same transaction or before it"
                raise conflict(
                    cause, fix, [str(term) for term in rule.head.terms], new, 0 if standing else gained.count
                )
