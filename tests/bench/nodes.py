"""TypeScript's compiler in Node, beside V8's own profiler."""

import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from jvms import MINUTES
from measure import (
    ROUNDS,
    Row,
    Series,
    cpu_seconds,
    dwell,
    interleave,
    memory_mb,
    percent_slower,
    served,
    with_children,
)

import rig

PROGRAM = Path(__file__).parent / "checking.mjs"
CHECKS = 9


def node(folder: Path) -> Iterator[Row]:
    program = rig.conda("node26") / "bin/node"
    own_cpu = Series()

    def ours() -> float:
        with dwell(folder, "-p", target.pid) as run:
            ask(4 * CHECKS)  # dwell loads symbols and reads names once
            pids = with_children(run.process.pid)
            own, busy = sum(map(cpu_seconds, pids)), cpu_seconds(target.pid)
            seconds = ask(CHECKS)
            own, busy = sum(map(cpu_seconds, pids)) - own, cpu_seconds(target.pid) - busy
        time.sleep(0.1)
        slower = percent_slower(seconds, ask(CHECKS))
        assert run.recording.stacks().time(re.compile(r"^checkSourceFile \(")) > 0
        own_cpu.append(own / busy * 100)
        return slower

    with (
        served(program, PROGRAM) as (target, ask),
        served(program, "--cpu-prof", f"--cpu-prof-dir={folder}", PROGRAM) as (_, ask_profiled),
    ):
        slower = interleave(
            ROUNDS, dwell=ours, theirs=lambda: percent_slower(ask_profiled(CHECKS), ask(CHECKS))
        )
    verdicts = {slower["dwell"].at_most(1), own_cpu.at_most(1)}
    yield Row(
        "Node, checking types with tsc",
        f"{slower['dwell']:.1f}% slower; {own_cpu:.2f}% of a core for each busy CPU",
        f"--cpu-prof {slower['theirs']:.1f}%",
        "at most 1%, 1%",
        False if False in verdicts else None if None in verdicts else True,
    )


def node_unloading(folder: Path) -> Iterator[Row]:
    command = (rig.conda("node26") / "bin/node", "--expose-gc", rig.TESTS / "node/churn.mjs", 10**6)
    peaks = []
    with rig.background(*command) as target, dwell(folder, "-p", target.pid) as run:
        for _ in range(15):
            time.sleep(MINUTES * 4)
            peaks.append(memory_mb(run.process.pid))
    middle, last = statistics.mean(peaks[6:9]), peaks[-1]
    scripts = run.recording.query("SELECT count(*) FROM function WHERE name LIKE 'outer%'")
    yield Row(
        f"Node, {scripts[0][0]} scripts compiled and freed in {MINUTES:g} minutes",
        f"{middle:.0f} MB at half time, {last:.0f} MB at the end",
        "",
        "at most 25% more",
        last <= 1.25 * middle,
    )
