"""Python programs, beside Python's own profilers."""

import contextlib
import re
import subprocess
import time
from pathlib import Path

from measure import (
    ROUNDS,
    Row,
    Series,
    cpu_seconds,
    dwell,
    interleave,
    percent_slower,
    served,
    with_children,
)

import rig

HERE = Path(__file__).parent
WINDOW = 2


def threads(folder):
    python = rig.conda("bench") / "bin/python"
    # Samples over the exact ledger, so chance moves a round by about 1% either way.
    accounted = Series()

    def ours(pid, ask):
        with dwell(folder, "-p", pid) as run:
            ask(1)
            seconds = ask(3)
        alone = ask(3)
        workers = [t for t in run.recording.json()["threads"] if t["tid"] != pid]
        named = run.recording.stacks("--python").time(re.compile(r"^serve \("))
        accounted.append(named / sum(t["wall_ns"] for t in workers) * 1e9)
        return percent_slower(seconds, alone)

    with (
        served(python, HERE / "hashing.py") as (target, ask),
        served(python, HERE / "hashing.py", "yappi") as (_, ask_under_yappi),
    ):
        slower = interleave(
            3 * ROUNDS,
            dwell=lambda: ours(target.pid, ask),
            yappi=lambda: percent_slower(ask_under_yappi(1), ask(1)),
        )
    yield Row(
        "Python, 512 threads that hash and sleep",
        f"{slower['dwell']:.1f}% slower; {accounted:.1%} of the time accounted for",
        f"yappi {slower['yappi']:.1f}%",
        "at most 3%, 99%",
        accounted.median >= 0.99 and slower["dwell"].at_most(3),
    )


@contextlib.contextmanager
def calling(python):
    with rig.background(python, HERE / "calling.py") as target:
        assert rig.read_line(target) == "ready"
        yield target.pid


def core_percent(pid):
    """Once it has started up."""
    time.sleep(1)
    own = with_children(pid)
    cpu, start = sum(map(cpu_seconds, own)), time.monotonic()
    time.sleep(WINDOW)
    return (sum(map(cpu_seconds, own)) - cpu) / (time.monotonic() - start) * 100


def own_cpu(folder):
    peers, newest = rig.conda("bench") / "bin", rig.conda("python3.15") / "bin/python"
    # Only a thread on a CPU is sampled at the full rate, so a busy machine would flatter dwell.
    rates = []

    def ours(python):
        with calling(python) as pid, dwell(folder, "-F", 1000, "-p", pid) as run:
            percent = core_percent(run.process.pid)
        stacks = run.recording.stacks("--python")
        assert stacks.time(re.compile(r"^fibonacci \(")) > 0.99 * stacks.time()
        report = run.recording.json()
        rates.append(report["samples"]["total"] / report["duration_ns"] * 1e9)
        return percent + run.bpf_share() * 100

    def theirs(python, *command):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
        with calling(python) as pid, rig.background(*command, pid, **quiet) as profiler:
            percent = core_percent(profiler.pid)
            assert profiler.poll() is None, f"{command[0]} ended early"
        return percent

    spy = (peers / "py-spy", "record", "--nonblocking", "-r", 1000, "-f", "raw", "-o", "spy", "-p")
    sampler = (newest, "-m", "profiling.sampling", "attach", "-r", 1000, "-d", 60)
    # py-spy doesn't read the newest Python, so dwell is measured on both.
    used = interleave(
        ROUNDS,
        dwell=lambda: ours(peers / "python"),
        spy=lambda: theirs(peers / "python", *spy),
        newest=lambda: ours(newest),
        sampler=lambda: theirs(newest, *sampler),
    )
    spy_ratio, sampler_ratio = used["dwell"] / used["spy"], used["newest"] / used["sampler"]
    yield Row(
        "Own CPU, CPU-bound Python at 1,000 Hz",
        f"{used['newest']:.2f}% of a core, for at least {min(rates):.0f} samples a second: "
        f"{spy_ratio.median:.2f} of py-spy's, {sampler_ratio.median:.2f} of the sampler's",
        f"py-spy --nonblocking {used['spy']:.1f}%; 3.15's sampler {used['sampler']:.1f}%",
        "at most a quarter of py-spy's, and half of the best",
        spy_ratio.median <= 0.25 and sampler_ratio.median <= 0.5 and min(rates) >= 900,
    )
