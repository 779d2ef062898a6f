"""Java programs, beside the JVM's own flight recorder."""

import contextlib
import os
import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from measure import (
    ROUNDS,
    Row,
    Series,
    cpu_seconds,
    dwell,
    memory_mb,
    percent_slower,
    served,
    with_and_without,
    with_children,
)

import javas
import rig

SOURCES = rig.TESTS / "runtimes/java/acme"
SETTLE = 2
WINDOW = 2
WARM_UP = int(os.environ.get("BENCH_WARM_UP", "30"))
MINUTES = float(os.environ.get("BENCH_MINUTES", "15"))


def compare(folder: Path, work: str, pid: int, measure) -> Row:
    """`measure` gives the seconds that a fixed piece of work takes."""
    own = Series()

    @contextlib.contextmanager
    def ours() -> Iterator[None]:
        with dwell(folder, "-p", pid, settle=SETTLE) as run:
            pids = with_children(run.process.pid)
            ours, theirs = sum(map(cpu_seconds, pids)), cpu_seconds(pid)
            yield
            own.append((sum(map(cpu_seconds, pids)) - ours) / (cpu_seconds(pid) - theirs) * 100)

    @contextlib.contextmanager
    def flight() -> Iterator[None]:
        with javas.flight_recorder(javas.home(25), pid, folder / "a.jfr", "settings=profile"):
            time.sleep(SETTLE)
            yield

    times = with_and_without(measure, ROUNDS, dwell=ours, flight=flight)
    slower = {name: percent_slower(*pair) for name, pair in times.items()}
    return Row(
        work,
        f"{slower['dwell']:.1f}% slower; own CPU {own:.2f}% of a core for each busy CPU",
        f"JFR {slower['flight']:.1f}%",
        "at most 1%, 1%",
        own.median <= 1 and slower["dwell"].at_most(1),
    )


def java(folder: Path) -> Iterator[Row]:
    home = javas.home(25)
    with served(home / "bin/java", Path(__file__).parent / "Sorting.java") as (target, ask):
        ask(30)
        yield compare(folder, "Java 25, sorting and formatting", target.pid, lambda: ask(20))

    with javas.tomcat(folder, home) as server:

        def seconds_a_request(seconds: int = WINDOW) -> float:
            with javas.load(server, seconds) as client:
                return 1 / float(re.search(r"Requests/sec:\s*(\S+)", client.stdout.read())[1])

        seconds_a_request(WARM_UP)
        with_clients = "Java 25, Tomcat serving a JSP page to four clients"
        yield compare(folder, with_clients, server.pid, seconds_a_request)


def java_unloading(folder: Path) -> Iterator[Row]:
    home, peaks = javas.home(25), []
    rig.run(home / "bin/javac", "-d", folder, SOURCES / "Reloading.java")
    with (
        rig.background(home / "bin/java", "-cp", folder, "acme.Reloading", 10**6) as target,
        dwell(folder, "-p", target.pid) as run,
    ):
        for _ in range(15):
            time.sleep(MINUTES * 4)
            peaks.append(memory_mb(run.process.pid))
    middle, last = statistics.mean(peaks[6:9]), peaks[-1]
    classes = run.recording.query("SELECT count(*) FROM function WHERE name LIKE '%Plugin%.run'")
    yield Row(
        f"Java 25, {classes[0][0]} classes loaded and freed in {MINUTES:g} minutes",
        f"{middle:.0f} MB at half time, {last:.0f} MB at the end",
        "",
        "at most 25% more",
        last <= 1.25 * middle,
    )
