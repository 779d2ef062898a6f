"""What the rows share: interleaved rounds, their statistics, and running each profiler."""

import contextlib
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import rig
from steering import own_names

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
# Another build of dwell, to run side by side; and whether to run other profilers.
EARLIER = os.environ.get("BENCH_EARLIER")
PEERS = os.environ.get("BENCH_PEERS") != "0"
MB = 1 << 20
# The kernel is still tidying up after a profiler, which would flatter it.
AFTERMATH = 0.1


class Series(list):
    """One figure from each round. Arithmetic pairs the rounds, so that slow drift cancels."""

    def paired(self, other, operation):
        others = other if isinstance(other, list) else [other] * len(self)
        return Series(map(operation, self, others))

    def __sub__(self, other):
        return self.paired(other, lambda a, b: a - b)

    def __truediv__(self, other):
        return self.paired(other, lambda a, b: a / b)

    def __mul__(self, other):
        return self.paired(other, lambda a, b: a * b)

    @property
    def median(self):
        return statistics.median(self)

    @property
    def doubt(self):
        """Half of the median's 95% interval, as a box plot's notch has it."""
        low, _, high = statistics.quantiles(self, n=4, method="inclusive")
        return 1.57 * (high - low) / len(self) ** 0.5

    def at_most(self, limit):
        """Whether the median is; None if the limit lies in its interval."""
        return None if abs(self.median - limit) < self.doubt else self.median <= limit

    def __format__(self, style):
        median = format(self.median, style)
        return median if len(self) < 2 else f"{median} ±{self.doubt:{style}}"


@dataclass
class Row:
    work: str
    ours: str
    peers: str
    target: str
    met: bool | None  # None if the rounds differ too much to tell


def interleave(rounds=ROUNDS, **measures):
    """Runs every measure once a round, starting with another each time."""
    names = list(measures)
    results = {name: Series() for name in names}
    for index in range(rounds):
        turn = index % len(names)
        for name in names[turn:] + names[:turn]:
            results[name].append(measures[name]())
    return results


def with_and_without(measure, rounds, decided=lambda _: True, **profilers):
    """For each profiler, the measure just before it stops and just after: two series.

    A shared machine's speed drifts within a second, which is what starting a profiler takes. While
    `decided` says None of the results, it runs as many rounds again, up to four times in all. A
    profiler that is None is left out.
    """

    def pair(profiler):
        with profiler():
            profiled = measure()
        time.sleep(AFTERMATH)
        return profiled, measure()

    measures = {name: partial(pair, each) for name, each in profilers.items() if each}
    pairs = {name: [] for name in measures}
    for _ in range(4):
        for name, more in interleave(rounds, **measures).items():
            pairs[name] += more
        results = {name: tuple(map(Series, zip(*pairs[name], strict=True))) for name in pairs}
        if decided(results) is not None:
            break
    return results


def earlier(folder, *arguments, **options):
    """The earlier build as a profiler, if one was given."""
    return partial(dwell, folder, *arguments, binary=EARLIER, **options) if EARLIER else None


def beside(figures, style, unit):
    """The figures of all but dwell itself, in words."""
    words = (f"{name} {each:{style}}{unit}" for name, each in figures.items() if name != "dwell")
    return "; ".join(words).replace("_", " ") or "none run"


def percent_slower(profiled, alone):
    return (profiled / alone - 1) * 100


@contextlib.contextmanager
def served(*command):
    """A workload that prints a figure for each line. Yields it, and a function for their median."""
    with rig.background(*command, stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"

        def ask(times, pick=statistics.median):
            os.write(process.stdin.fileno(), b"\n" * times)
            return pick([float(rig.read_line(process)) for _ in range(times)])

        yield process, ask


def cpu_seconds(pid):
    """Of all the process's threads, from its CPU-time clock."""
    return time.clock_gettime((~pid << 3) | 2)


def with_children(pid):
    """dwell, and the processes that work for it."""
    return (pid, *own_names(pid))


def memory_mb(pid):
    """Peak resident memory, and the BPF maps but for the ring, which is mapped and so counted."""
    status = Path(f"/proc/{pid}/status").read_text()
    if status.startswith("Name:\tdwell-errand\n"):
        return 0  # it shares all of dwell's memory and descriptors
    total = int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            facts = dict(re.findall(r"^(\w+):\s+(\S+)$", file.read_text(), re.MULTILINE))
            # The ring's pages are mapped twice over, end to end.
            if facts.get("map_type") == "27":
                total -= int(facts["max_entries"])
            elif "map_type" in facts:
                total += int(facts["memlock"])
    return total / MB


@dataclass
class Run:
    """A `dwell record`. Once it has ended, `recording` can be read."""

    process: subprocess.Popen
    recording: rig.Recording

    def lost(self):
        return self.recording.json()["samples"]["lost"]

    def bpf_share(self):
        """Of one core, spent in BPF taking snapshots, which no process's clock shows."""
        return self.recording.meta("bpf_cpu_ns") / self.recording.json()["duration_ns"]


@contextlib.contextmanager
def dwell(folder, *arguments, settle=0.0, binary=rig.DWELL):
    path = Path(tempfile.mkdtemp(dir=folder)) / "bench.dwell"
    command = (binary, "record", "-o", path, *arguments)
    with rig.background(*command, stderr=subprocess.STDOUT) as process:
        line = rig.read_line(process)
        assert line.startswith("dwell: recording"), line
        time.sleep(settle)
        yield Run(process, rig.Recording(path))
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=rig.TIMEOUT)[0]
        assert process.returncode == 0, output


def holds_descriptor(pid, kind):
    with contextlib.suppress(FileNotFoundError):
        return any(kind in str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir())
    return False


@contextlib.contextmanager
def peer(*command, holding):
    """Another profiler, once it holds a descriptor of this kind."""
    with rig.background(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        rig.wait_until(lambda: process.poll() is not None or holds_descriptor(process.pid, holding))
        time.sleep(0.2)
        yield process
        assert process.poll() is None, f"{command[0]} ended early"


def offcputime(pid):
    return peer("/usr/sbin/offcputime", "-p", pid, holding="bpf_link")


def floor(what):
    bench = rig.BUILD / "bench"
    return peer(bench / "floor", bench / "floor.bpf.o", what, holding="bpf_link")


def timed(*command, **options):
    """Seconds that a command takes, and its peak memory in MB."""
    start = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with rig.background(*command, **quiet | options) as process:
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.monotonic() - start
    assert status == 0, f"{command} failed"
    return elapsed, usage.ru_maxrss / 1024
