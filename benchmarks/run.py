"""Run the benchmarks: print the tables of each section, and then every target with its measured ratio."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

import report
from harness import Settings
from workloads import WORKLOADS

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
USUAL = ["engine", "peers", "scales", "confidences", "cliffs", "interfaces", "daemon", "shards"]
USUAL += ["memory", "recall", "startup"]
LONG = ["stalled", "soak"]
QUICK = {"scales": (0.002, 0.02), "size": 0.02, "rounds": 1, "limit": 5}


def run(section, settings, write):
    """A section is a module, imported only if it runs, so that it alone needs its peers."""
    rows = []
    print(f"\n## {section}", flush=True)
    for line in report.markdown(rows.append(row) or row for row in import_module(section).rows(settings)):
        print(line, flush=True)
    if write:
        text = "\n".join(report.markdown(rows))
        if section == "peers":
            import_module("plot").draw(rows, PAGE.with_suffix(".png"))
            text = f"![Each peer's time as a multiple of Lemmalog's, as in the table below](benchmarks.png)\n{text}"
        report.rewrite(PAGE, section, text)
        report.rewrite(PAGE, "machine", report.machine())
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(USUAL)}; if named, {', '.join(LONG)}"
    )
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument("--write", action="store_true", help="replace the sections' tables in docs/benchmarks.md")
    purpose.add_argument("--quick", action="store_true", help="tiny sizes and one round, to see that all runs")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--scales", type=float, nargs="+", help="for scales, and those up to 1 for peers")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, help="the runs that a median is taken of")
    parser.add_argument("--limit", type=float, help="seconds for a slow peer's load, and for anyone's updates")
    options = vars(parser.parse_args())
    sections, write, quick = options.pop("sections"), options.pop("write"), options.pop("quick")
    if unknown := set(sections) - {*USUAL, *LONG}:
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    given = {name: tuple(each) if type(each) is list else each for name, each in options.items() if each is not None}
    os.environ["PYTHONHASHSEED"] = "0"  # so that the processes we start agree on digests
    print(report.machine())
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(Path(folder), **(QUICK if quick else {}) | given)
        rows = [row for section in sections or USUAL for row in run(section, settings, write)]
    print("\n## Targets", *report.markdown(report.verdicts(rows)), sep="\n")


if __name__ == "__main__":
    main()
