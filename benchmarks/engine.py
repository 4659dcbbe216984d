"""Time the embedded engine on the workloads beside DuckDB, check its rows against DuckDB's, and print the ratios.

Each measurement runs in a process of its own, the two engines in turn, and the median is reported. Reading files is
not timed. Peak memory is measured on Linux only.
"""

import argparse
import random
import statistics
import tempfile
import time
import zlib
from pathlib import Path

import duckdb_baseline
import numpy as np
import workloads
from harness import apart, megabytes

import lemmalog

# With D for DuckDB's time: the load in multiples of D, the updates that must fit in D, and megabytes.
TARGETS = {
    "closure": (1, 700, 400),
    "chain": (1, 600, 60),
    "reach": (2, 15_000, 150),
    "triangles": (2, 7_500, 90),
    "org": (1.4, 7_000, 150),
}


def digest(rows):
    """The number of rows, and a checksum that ignores their order."""
    return len(rows), sum(zlib.crc32(repr(row).encode()) for row in rows)


def run_duckdb(folder, check):
    seconds, db = duckdb_baseline.measure(folder)
    relations = duckdb_baseline.QUERIES[folder.name] if check else ()
    return seconds, {relation: digest(db.execute(f"from {relation}").fetchall()) for relation in relations}


def read(file):
    if file.stem == "fact":
        return [tuple(line.split("\t")) for line in file.read_text().splitlines()]
    return np.loadtxt(file, dtype=np.int64, ndmin=2)


def run_lemmalog(folder, program, updates, check):
    def digests():
        arities = mem.relations()
        relations = duckdb_baseline.QUERIES[folder.name] if check else ()
        return {name: digest(mem.query(f"{name}({', '.join('XYZ'[: arities[name]])})")) for name in relations}

    inputs = {file.stem: read(file) for file in sorted(folder.glob("*.tsv"))}
    lemmalog.open().install("warm(1).")  # imports, and the grammar
    if Path("/proc/self/clear_refs").exists():
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident = megabytes("VmRSS")
    start = time.perf_counter()
    mem = lemmalog.open(bare=True)
    mem.install(program)
    for relation, rows in inputs.items():
        mem.load(relation, rows)
    load = time.perf_counter() - start
    before = digests()
    start = time.perf_counter()
    for changes in updates:
        mem.apply(changes)
    update = (time.perf_counter() - start) / len(updates)
    return (load, update, megabytes("VmHWM") - resident), before, digests()


def prepare(name, seed, scale, root):
    """Write the inputs as they are before the updates and after them."""
    workload = workloads.WORKLOADS[name](random.Random(seed), scale)
    final = {relation: dict.fromkeys(rows) for relation, rows in workload.inputs.items()}
    for relation, row, weight in (change for changes in workload.updates for change in changes):
        if weight > 0:
            final[relation][row] = None
        else:
            del final[relation][row]
    workloads.write_inputs(workload.inputs, root / "before" / name)
    workloads.write_inputs(final, root / "after" / name)
    return workload.program, workload.updates


def measure(name, seed, scale, repeats):
    with tempfile.TemporaryDirectory() as root:
        before, after = Path(root, "before", name), Path(root, "after", name)
        program, updates = apart(prepare, name, seed, scale, Path(root))
        expected = [apart(run_duckdb, folder, True)[1] for folder in (before, after)]
        _, *found = apart(run_lemmalog, before, program, updates, True)
        if found != expected:
            raise SystemExit(f"{name}: Lemmalog has {found}, but DuckDB has {expected}")
        runs = [
            (apart(run_duckdb, before, False)[0], *apart(run_lemmalog, before, program, updates, False)[0])
            for _ in range(repeats)
        ]
    sizes = ", ".join(f"{relation} {size:,} → {found[1][relation][0]:,}" for relation, (size, _) in found[0].items())
    return *map(statistics.median, zip(*runs, strict=True)), sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TARGETS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    print("| Workload | D | Load | Target | Mean update | Target | Peak MB | Target | Rows, as in DuckDB |")
    print("|---" * 9 + "|")
    for name in args.names or TARGETS:
        peer, load, update, memory, sizes = measure(name, args.seed, args.scale, args.repeats)
        load_target, update_target, memory_target = TARGETS[name]
        cells = [name, f"{peer:.3f} s", f"{load / peer:.2f} D", f"{load_target} D"]
        cells += [f"D / {peer / update:,.0f}", f"D / {update_target:,}", f"{memory:.0f}", memory_target, sizes]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
