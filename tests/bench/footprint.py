"""dwell's own CPU time and memory, with many tasks."""

import contextlib
import os
import subprocess
import time
from functools import partial
from pathlib import Path

from measure import (
    EARLIER,
    Row,
    Series,
    beside,
    cpu_seconds,
    dwell,
    interleave,
    memory_mb,
    with_children,
)

import rig

SETTLE = 3
WINDOW = 10
RUNS = 3


@contextlib.contextmanager
def crowd(*arguments):
    """Yields the pids of all its processes."""
    with rig.background(rig.workload("crowd"), *arguments, stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"
        yield rig.run("pgrep", "-d,", "-g", process.pid).stdout.strip()


def footprint(folder, *arguments):
    """Percent of a core, CPU seconds to start, MB, and the reports."""
    percent, start_up, memory, reports = Series(), Series(), Series(), []
    for _ in range(RUNS):
        with crowd(*arguments) as pids, dwell(folder, "-p", pids, settle=SETTLE) as run:
            own = with_children(run.process.pid)
            cpu, start = sum(map(cpu_seconds, own)), time.monotonic()
            time.sleep(WINDOW)
            share = (sum(map(cpu_seconds, own)) - cpu) / (time.monotonic() - start)
            memory.append(sum(map(memory_mb, own)))
        percent.append((share + run.bpf_share()) * 100)
        start_up.append(cpu - share * SETTLE)
        reports.append(run.recording.json())
    return percent, start_up, memory, reports


def system(folder):
    spinners = len(os.sched_getaffinity(0))
    percent, start_up, memory, _ = footprint(folder, "processes", 200 - spinners, 1000, spinners)
    yield Row(
        "Defaults, every CPU busy, 200 processes that each wake once a second",
        f"{percent:.2f}% of a core, {memory:.0f} MB, after {start_up:.2f} s of CPU to start",
        "none run",
        "at most 0.5% and 40 MB",
        percent.median <= 0.5 and memory.median <= 40,
    )


def storm(folder):
    percent, _, memory, reports = footprint(folder, "threads", 10000, 10, 0)
    exact = all(
        t["wall_ns"] == report["duration_ns"] for report in reports for t in report["threads"]
    )
    lost = sum(report["samples"]["lost"] for report in reports)
    rate = Series(
        sum(t["switches"] for t in r["threads"]) / r["duration_ns"] * 1e6 for r in reports
    )
    yield Row(
        f"10,000 threads that sleep 10 ms at a time ({rate.median:.0f},000 switches a second)",
        f"{percent:.1f}% of a core, {memory:.0f} MB, {lost} samples lost, "
        f"ledger {'exact' if exact else 'WRONG'}",
        "none run",
        "at most 4% and 128 MB, exact",
        percent.median <= 4 and memory.median < 128 and exact,
    )


def thread_seconds(pid):
    """CPU time by the name of the thread."""
    return {
        (task / "comm").read_text().strip(): int((task / "schedstat").read_text().split()[0]) / 1e9
        for process in with_children(pid)
        for task in Path(f"/proc/{process}").glob("task/*")
    }


def sample_costs(folder, server, binary):
    """Microseconds in BPF, the reader and the scribe."""
    with dwell(folder, "-F", 9999, "-p", server.pid, settle=1, binary=binary) as run:
        before, start = thread_seconds(run.process.pid), time.monotonic()
        time.sleep(SETTLE)
        after, window = thread_seconds(run.process.pid), time.monotonic() - start
    report = run.recording.json()
    rate = report["samples"]["total"] / report["duration_ns"] * 1e9
    shares = {name: (after[name] - before.get(name, 0)) / window for name in after}
    scribe = shares["dwell-scribe"] + shares.get("dwell-parser", 0)
    return [share / rate * 1e6 for share in (run.bpf_share(), shares["dwell-reader"], scribe)]


def sample(folder):
    builds = {"dwell": rig.DWELL} | ({"earlier_build": EARLIER} if EARLIER else {})
    with rig.redis_server(folder) as server, server.benchmark("-P", 64, "-t", "set,lpush,lpop"):
        measures = {name: partial(sample_costs, folder, server, builds[name]) for name in builds}
        costs = interleave(RUNS, **measures)
    bpf, reader, scribe = map(Series, zip(*costs["dwell"], strict=True))
    totals = {name: Series(map(sum, runs)) for name, runs in costs.items()}
    yield Row(
        "One sample of a busy redis-server",
        f"{bpf:.1f} µs in BPF, {reader:.1f} µs in the reader, {scribe:.1f} µs in the scribe",
        beside(totals, ".1f", " µs in all"),
        "at most 1.1 times the earlier build",
        (totals["dwell"] / totals["earlier_build"]).at_most(1.1) if EARLIER else None,
    )
