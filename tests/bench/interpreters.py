"""Ruby and PHP programs that keep one CPU busy, at the default rate."""

import contextlib
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from jvms import MINUTES
from measure import (
    ROUNDS,
    Row,
    Series,
    dwell,
    memory_mb,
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
    opcache = ("-dopcache.enable_cli=1", "-dopcache.file_update_protection=0")
    command = (rig.conda("php8.5") / "bin/php", *opcache, WORKLOADS / "php_cases.php")
    yield compare(folder, "PHP 8.5 with opcache", command)


def ruby_php_unloading(folder: Path) -> Iterator[Row]:
    """The names repeat, since a recording keeps each distinct one; the code behind them doesn't."""
    ruby = 'loop { name = "made#{rand(500)}"; eval "def #{name} = sleep(0.002)"; send(name) }'
    php = 'for (;;) eval(str_repeat("\\n", rand(0, 500)) . "(function () { usleep(2000); })();");'
    peaks = []
    with (
        rig.background("ruby", "-e", ruby) as one,
        rig.background("php", "-r", php) as other,
        dwell(folder, "-p", f"{one.pid},{other.pid}") as run,
    ):
        for _ in range(2):
            time.sleep(MINUTES * 30)
            peaks.append(memory_mb(run.process.pid))
    stacks = run.recording.stacks()
    assert stacks.time(re.compile(r"#made\d+ ")) > 0 and stacks.time(re.compile(r"^\{closure")) > 0
    yield Row(
        f"Ruby and PHP, functions compiled and freed for {MINUTES:g} minutes",
        f"{peaks[0]:.0f} MB at half time, {peaks[1]:.0f} MB at the end",
        "",
        "at most 25% more",
        peaks[1] <= 1.25 * peaks[0],
    )
