"""What reading 100,000 suspended tasks costs dwell, and their program."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from measure import (
    ROUNDS,
    Row,
    cpu_seconds,
    dwell,
    percent_slower,
    served,
    with_and_without,
    with_children,
)

import rig

COUNT = 100000
SETTLE, SPAN = 2, 4


def rows(folder: Path, name: str, *command: object) -> Iterator[Row]:
    with served(*command, "idle", COUNT, 0.1) as (target, ask):
        with dwell(folder, "-p", target.pid, settle=SETTLE) as run:
            ask(SPAN * 10)  # while dwell reads the symbols of the code that this runs
            pids, start = with_children(run.process.pid), time.monotonic()
            before = sum(map(cpu_seconds, pids))
            ask(SPAN * 10)
            own = (sum(map(cpu_seconds, pids)) - before) / (time.monotonic() - start)
        percent = 100 * (own + run.bpf_share())
        seen = run.recording.json("--tasks")
        yield Row(
            f"dwell's CPU with {COUNT:,} {name}",
            f"{percent:.1f}% of a core",
            f"it counted {seen['wall_ns'] / seen['duration_ns']:,.0f}",
            "at most 3%",
            percent <= 3,
        )
        times = with_and_without(
            lambda: ask(5),
            ROUNDS,
            lambda times: percent_slower(*times["dwell"]).at_most(1),
            dwell=lambda: dwell(folder, "-p", target.pid, settle=SETTLE),
        )
    slower = percent_slower(*times["dwell"])
    yield Row(
        f"A computation beside {COUNT:,} {name}",
        f"{slower:.1f}% slower",
        "",
        "at most 1%",
        slower.at_most(1),
    )


def many_tasks(folder: Path) -> Iterator[Row]:
    workloads, program = rig.TESTS / "workloads", folder / "goroutines"
    build = (rig.conda("go") / "bin/go", "build", "-o", program, workloads / "goroutines.go")
    rig.run(*build, env=os.environ | {"CGO_ENABLED": "0"}, timeout=600)
    yield from rows(folder, "goroutines", program)
    for version in ("3.12", "3.14"):
        python = rig.conda(f"python{version}") / "bin/python3"
        yield from rows(folder, f"asyncio tasks on {version}", python, workloads / "async_tasks.py")
    python = rig.conda("async") / "bin/python3"
    yield from rows(folder, "greenlets", python, workloads / "gevent_tasks.py")
