"""Ruby and PHP programs that keep one CPU busy, at the default rate."""

import contextlib
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import (
    ROUNDS,
    Row,
    Series,
    dwell,
    percent_slower,
    served,
    with_and_without,
)
from pythons import core_percent

import rig

WORKLOADS = rig.TESTS / "workloads"


def compare(folder: Path, work: str, command: tuple, **peers: Callable) -> Row:
    """Each peer is a function of a pid that starts a profiler."""
    own = Series()
    with served(*command, "serves") as (target, ask):

        @contextlib.contextmanager
        def ours() -> Iterator[None]:
            with dwell(folder, "-p", target.pid) as run:
                target.stdin.write("spin\n")
                target.stdin.flush()
                percent = core_percent(run.process.pid)
                rig.read_line(target)
                yield
            stacks = run.recording.stacks("--mode", "cpu")
            assert stacks.time(re.compile(r"\bwork \(")) > 0.9 * stacks.time()
            own.append(percent + run.bpf_share() * 100)

        others = {name: lambda start=start: start(target.pid) for name, start in peers.items()}
        times = with_and_without(lambda: ask(9), ROUNDS, dwell=ours, **others)
    slower = {name: percent_slower(*pair) for name, pair in times.items()}
    verdicts = {slower["dwell"].at_most(1), own.at_most(1)}
    return Row(
        f"{work}, CPU-bound under 50 frames",
        f"{slower['dwell']:.1f}% slower; {own:.2f}% of a core",
        "; ".join(f"{name} {slower[name]:.1f}% slower" for name in peers) or "none",
        "at most 1% of each",
        False if False in verdicts else None if None in verdicts else True,
    )


def ruby(folder: Path) -> Iterator[Row]:
    program = rig.conda("rbspy") / "bin/rbspy"

    @contextlib.contextmanager
    def rbspy(pid: int) -> Iterator[None]:
        raw = folder / "rbspy.gz"
        raw.unlink(missing_ok=True)
        command = (program, "record", "--silent", "--raw-file", raw, "-f", folder / "rbspy", "-p")
        with rig.background(*command, pid, stderr=subprocess.DEVNULL) as process:
            rig.wait_until(raw.exists, "rbspy")
            time.sleep(1)
            yield
            assert process.poll() is None, "rbspy ended early"

    command = (rig.conda("ruby3.3") / "bin/ruby", WORKLOADS / "ruby_cases.rb")
    yield compare(folder, "Ruby 3.3", command, rbspy=rbspy)


def php(folder: Path) -> Iterator[Row]:
    yield compare(folder, "PHP 8.5", (rig.conda("php8.5") / "bin/php", WORKLOADS / "php_cases.php"))
