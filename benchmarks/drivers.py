"""Lemmalog on a case, through each interface. A plan is the calls that load the case, and a call for each update."""

import asyncio
import gc
import os
import random
import sys
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from types import CoroutineType

from cases import Timing, digest
from harness import limited, megabytes

import lemmalog

PAGE = 5000
SLICES = 1000


def pages(rows):
    return (rows[start : start + PAGE] for start in range(0, len(rows), PAGE))


def _observations(said):
    """Pages of facts that were said at one time, each with that time."""
    for at, rows in groupby(said, lambda row: row[3]):
        yield from ((page, at) for page in pages([(*row[:3], 1.0) for row in rows]))


def usual_plan(mem, case):
    if case.observed:
        load, updates = (
            [partial(mem.observe, *page) for page in _observations(said)]
            for said in (case.read("said"), [row for [(_, row, _)] in case.updates])
        )
    else:
        load = [partial(mem.load, *each) for each in case.inputs().items()]
        updates = [partial(mem.apply, changes) for changes in case.updates]
    return [partial(mem.install, case.program), *load], updates


def uncertain_plan(lowest, seed, mem, case):
    """A `load` has one confidence, so the facts come in slices. The rules follow, to reach their fixpoint once."""
    draw = partial(random.Random(seed).uniform, lowest, 1)
    load = [
        partial(mem.load, relation, rows[start::SLICES].copy(), confidence=draw())
        for relation, rows in case.inputs().items()
        for start in range(min(SLICES, len(rows)))
    ]
    updates = [[(*change, draw()) if change[2] > 0 else change for change in changes] for changes in case.updates]
    return [*load, partial(mem.install, case.program)], [partial(mem.apply, changes) for changes in updates]


def _triple(relation, row):
    return (row[0], relation, row[1] if row[1:] else "yes") if len(row) < 3 else row[:3]


def _lines(triples):
    return "\n".join(f"{subject} --{relation}[1]--> {value}" for subject, relation, value, *_ in triples)


def mcp_plan(client, case):
    """MCP has no `load`. So the inputs are observed as triples, and rules give those their usual names."""

    async def call(tool, **arguments):
        result = await client.call_tool(f"lemmalog_{tool}", arguments)
        assert not result.is_error, result.content

    async def apply(changes):
        for relation, row, weight in changes:
            at = {"ts": row[3]} if case.observed else {}
            await call("observe" if weight > 0 else "retract", facts=_lines([_triple(relation, row)]), **at)

    rules = [case.program]
    if case.observed:
        load = [partial(call, "observe", facts=_lines(page), ts=at) for page, at in _observations(case.read("said"))]
    else:
        triples = [_triple(*fact) for fact in case.facts_as_tuples()]
        load = [partial(call, "observe", facts=_lines(page)) for page in pages(triples)]
        rules += [f"multivalued({relation})." for relation in sorted({triple[1] for triple in triples})]
        for relation, types in case.types.items():
            row = tuple("XYZ"[: len(types)])
            rules.append(f"{relation}({', '.join(row)}) :- current({', '.join(_triple(relation, row))}).")
    updates = [partial(apply, changes) for changes in case.updates]
    return [partial(call, "install_rules", rules="\n".join(rules)), *load], updates


async def _open(stack, interface, address, space, bare):
    if interface == "MCP":
        import mcp

        arguments = ["-P", "-m", "lemmalog", "mcp", "--address", address, "--space", space]
        server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        client = await stack.enter_async_context(mcp.Client(server))
        await client.call_tool("lemmalog_batches", {})  # the first call connects
        return client
    if interface == "asyncio":
        return await stack.enter_async_context(lemmalog.aio.connect(address, space, bare=bare, timeout=600))
    return stack.enter_context(_connect(address, space, bare))


def _connect(address, space, bare=False):
    return lemmalog.connect(address, space, bare=bare, timeout=600) if address else lemmalog.open(bare=bare)


async def _time(calls, limit=float("inf")):
    """The seconds that the calls took, and how many were made before the limit."""
    start, elapsed, made = time.perf_counter(), 0, 0
    for call in calls:
        if type(result := call()) is CoroutineType:
            await result
        made += 1
        if (elapsed := time.perf_counter() - start) > limit:
            break
    return elapsed, made


def digests(mem, case):
    return {name: digest(mem.query(f"{name}({', '.join('XYZ'[:arity])})")) for name, arity in case.outputs().items()}


async def _run(case, limit, interface, address, plan):
    with _connect(address, "warm") as mem:
        mem.install("warm(1).")  # imports, and the grammar
    async with AsyncExitStack() as stack:
        mem = await _open(stack, interface, address, case.name, not case.observed)
        loading, updates = plan(mem, case)
        gc.collect()
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        resident = megabytes("VmRSS")
        with limited(limit if interface == "MCP" else None):
            load, _ = await _time(loading)
        elapsed, applied = await _time(updates, limit)
        peak = megabytes("VmHWM") - resident
        found = digests(stack.enter_context(_connect(address, case.name)) if address else mem, case)
    return Timing(load, found, elapsed / max(applied, 1), applied, peak, megabytes("VmHWM"))


def run(case, limit, interface="Embedded", address=None, plan=None):
    return asyncio.run(_run(case, limit, interface, address, plan or (mcp_plan if interface == "MCP" else usual_plan)))
