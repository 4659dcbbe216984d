"""How figures are shown. A section yields rows, each a dict from column to cell; new columns start a new table."""

import os
import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path


@dataclass(frozen=True)
class Time:
    """A cell of seconds. If `over`, the run was stopped then."""

    seconds: float
    over: bool = False

    def __str__(self):
        if self.over:
            return f"> {self.seconds:g} s"
        scale, unit = (1, "s") if self.seconds >= 1 else (1e3, "ms") if self.seconds >= 1e-3 else (1e6, "µs")
        return f"{self.seconds * scale:.{1 if scale > 1 else 2}f} {unit}"


@dataclass(frozen=True)
class Target:
    """A cell with a bound: an upper one, unless `at_least`. The run ends by listing these under their labels."""

    label: str
    value: float
    bound: float
    form: str = "{}"
    at_least: bool = False

    @property
    def met(self):
        return self.value >= self.bound if self.at_least else self.value <= self.bound

    @property
    def measured(self):
        return self.form.format(figure(self.value))

    @property
    def wanted(self):
        return self.form.format(f"{self.bound:,g}")

    def __str__(self):
        return f"{self.measured} (target {self.wanted})" if self.met else f"**{self.measured} (misses {self.wanted})**"


def figure(value):
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def comparison(label, against, ratio, bound=None, at_least=False):
    """The row of a measure with one baseline."""
    cell = figure(ratio) if bound is None else Target(label, ratio, bound, at_least=at_least)
    return {"Measure": label, "Against": against, "Ratio": cell}


def markdown(rows):
    """The lines of the tables, each as soon as its row is known."""
    columns = None
    for row in rows:
        if list(row) != columns:
            columns = list(row)
            yield f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|"
        yield f"| {' | '.join(map(str, row.values()))} |"


def verdicts(rows):
    for cell in (cell for row in rows for cell in row.values() if isinstance(cell, Target)):
        verdict = "met" if cell.met else "MISSED"
        yield {"Target": cell.label, "Measured": cell.measured, "Bound": cell.wanted, "Verdict": verdict}


def machine():
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    parts = [f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}", f"{memory:.0f} GiB"]
    parts += [platform.system(), f"Python {platform.python_version()}"]
    for peer in ("DuckDB", "clingo", "Pathway"):
        with suppress(PackageNotFoundError):
            parts.append(f"{peer} {version(peer)}")
    return f"Measured on {', '.join(parts)}."


def rewrite(page, name, text):
    """Replace what the page has between `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = page.read_text().split(opening)
    page.write_text(f"{before}{opening}\n\n{text.strip()}\n\n{closing}{rest.split(closing)[1]}")
