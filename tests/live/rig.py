"""What the pytest suites share: running dwell and workloads, and reading what they wrote.

    recording = rig.record(tmp_path, "-F", 499, "--", rig.workload("paths"))
    stacks = recording.stacks("--no-kernel")
    assert stacks.time("main", "b", "c") == pytest.approx(recording.measured["b.c"], rel=0.02)

Times are in seconds, except in the json format itself. In the environment, DWELL names another
binary to test and DWELL_BUILD another build folder.
"""

import contextlib
import json
import math
import os
import re
import select
import signal
import sqlite3
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
BUILD = Path(os.environ.get("DWELL_BUILD", ROOT / "build"))
DWELL = Path(os.environ.get("DWELL", BUILD / "dwell"))

IN_GUEST = Path("/guest/command").exists()
DEFAULT_HZ = 99
STATES = ("cpu", "runqueue", "sleep", "uninterruptible")
# Only to end a test that hangs: no test asserts speed.
TIMEOUT = 180
# Before a command, gives it a PID namespace, where "the whole system" is what it starts.
NAMESPACE = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


def workload(name):
    """The program built from tests/workloads/NAME.c."""
    path = BUILD / "workloads" / name
    assert path.exists(), f"{path} is missing: run `make workloads`"
    return path


def conda(name):
    """The folder of the environment in tests/setup/conda/NAME.txt, made on first use."""
    return Path(run(TESTS / "setup/conda.sh", name, timeout=900).stdout.strip())


def stolen_clock():
    """A function that gives the most seconds that a hypervisor can have taken since this call."""

    def hundredths():
        return int(Path("/proc/stat").read_text().split()[8])

    before = hundredths()
    return lambda: (total - before + 1) / 100 if (total := hundredths()) else 0


@contextlib.contextmanager
def background(*command, **options):
    """Yields a Popen with piped text output, and a `stolen` clock. The block ends its group."""
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    arguments = [word if isinstance(word, bytes) else str(word) for word in command]
    stolen = stolen_clock()
    with subprocess.Popen(arguments, start_new_session=True, **defaults | options) as process:
        process.stolen = stolen
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(*command, check=True, timeout=TIMEOUT, input=None, **options):
    """Runs a command to its end, as subprocess.run does, and leaves none of its children."""
    options = {"stderr": subprocess.PIPE} | options
    if input is not None:
        options["stdin"] = subprocess.PIPE
    with background(*command, **options) as process:
        stdout, stderr = process.communicate(input, timeout)
    status = process.returncode
    assert not check or status == 0, f"{process.args} ended with {status}:\n{stderr}"
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def dwell(*arguments, **options):
    return run(DWELL, *arguments, **options)


def in_namespace(script, **options):
    """Runs a bash script as the first process of a PID namespace. $DWELL is the binary."""
    options["env"] = {**options.get("env", os.environ), "DWELL": str(DWELL)}
    return run(*NAMESPACE, "bash", "-euc", script, **options)


def wait_until(condition, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def read_line(process):
    """The next line of a background process's output, such as its "ready"."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([process.stdout], [], [], TIMEOUT)[0], f"{process.args} is silent"
        byte = os.read(process.stdout.fileno(), 1)
        assert byte, f"{process.args} ended early"
        line += byte
    return line.decode().rstrip("\n")


def process_state(pid):
    """The letter that `ps` shows, such as "S" for asleep."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def measured(output):
    """Seconds by name, from the lines that workload.h's print_time() wrote. Repeats add up."""
    times = {}
    for name, ns in re.findall(r"^time (\S+) (\d+)$", output, re.MULTILINE):
        times[name] = times.get(name, 0) + int(ns) / 1e9
    return times


def sampling_error(seconds, hz=DEFAULT_HZ, stretches=math.inf):
    """How far a sampled total may lie from its true `seconds`, but for one time in a million.

    The total is a count of ticks that weigh 1/hz each, with a mean of n = seconds * hz. At worst
    the ticks fall independently, so the count is Poisson. By Bernstein's inequality, it is then
    more than k/3 + sqrt(k*k/9 + 2*k*n) from n with a probability under 2 * exp(-k).

    A timer's ticks are evenly spaced, so each unbroken stretch on a CPU is counted to within one.
    Where the number of stretches m is known, Hoeffding's inequality gives sqrt(k*m/2) instead.
    """
    k = math.log(2e6)
    poisson = k / 3 + math.sqrt(k * k / 9 + 2 * k * seconds * hz)
    return min(poisson, math.sqrt(k * stretches / 2)) / hz


def assert_sampled(found, true, hz=DEFAULT_HZ, stretches=math.inf, stolen=0):
    """A CPU clock's `true` leaves out time that is `stolen`, and dwell counts it."""
    bound = sampling_error(true, hz, stretches)
    assert bound < true, f"{true:.3f} s is too short to tell from nothing at {hz} Hz"
    assert true - bound <= found <= true + stolen + bound


class Stacks(dict):
    """Seconds by stack, which is a tuple of frames from the root."""

    @classmethod
    def from_collapsed(cls, text):
        stacks = cls()
        for line in text.split("\n")[:-1]:
            frames, microseconds = line.rsplit(" ", 1)
            stacks.add(frames.split(";"), int(microseconds) / 1e6)
        return stacks

    def add(self, frames, seconds):
        self[tuple(frames)] = self.get(tuple(frames), 0) + seconds

    def under(self, *frames):
        """The stacks that hold these frames in this order, with any others between them.

        A frame is an exact name, or a compiled regular expression to search names for.
        """
        return Stacks({stack: self[stack] for stack in self if holds(stack, frames)})

    def time(self, *frames):
        """The total of under(*frames); with no frames, of everything."""
        return sum(self.under(*frames).values())


def holds(stack, frames):
    rest = iter(stack)
    return all(
        frame in rest if isinstance(frame, str) else any(map(frame.search, rest))
        for frame in frames
    )


@dataclass
class Recording:
    """A recording, with what `dwell record` and its command printed."""

    path: Path
    stdout: str = ""
    stderr: str = ""
    stolen: float | None = None  # from the machine meanwhile, at most

    @property
    def measured(self):
        return measured(self.stdout)

    def report(self, *arguments):
        return dwell("report", self.path, *arguments).stdout

    def export(self, ending, *view):
        """Writes the format that has this ending, such as ".pstats", and returns the file."""
        path = Path(tempfile.mkdtemp(dir=self.path.parent)) / f"profile{ending}"
        self.report("-o", path, *view)
        return path

    def json(self, *view):
        return json.loads(self.report("-f", "json", *view))

    def stacks(self, *view):
        return Stacks.from_collapsed(self.report("-f", "collapsed", *view))

    def query(self, sql, *values):
        with contextlib.closing(sqlite3.connect(f"file:{self.path}?mode=ro", uri=True)) as store:
            return store.execute(sql, values).fetchall()

    def meta(self, key):
        return self.query("SELECT value FROM meta WHERE key = ?", key)[0][0]

    def thread(self, name):
        """The json entry of the one thread of this name."""
        threads = self.json()["threads"]
        found = [thread for thread in threads if thread["name"] == name]
        assert len(found) == 1, f"not one {name!r} in {[thread['name'] for thread in threads]}"
        return found[0]


def record(folder, *arguments, prefix=(), **options):
    """Runs `PREFIX dwell record ARGUMENTS` to its end, into a new file under the folder."""
    path = Path(tempfile.mkdtemp(dir=folder)) / "profile.dwell"
    stolen = stolen_clock()
    result = run(*prefix, DWELL, "record", "-o", path, *arguments, **options)
    return Recording(path, result.stdout, result.stderr, stolen())


@dataclass
class Redis:
    pid: int
    socket: Path

    def benchmark(self, *arguments):
        """Keeps the server busy for the length of a `with` block."""
        command = ("redis-benchmark", "-s", self.socket, "-q", "-l", *arguments)
        return background(*command, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def redis_server(folder):
    # Debian's redis-server package is this link, and a service that tests must not start.
    program = folder / "redis-server"
    program.symlink_to("/usr/bin/redis-check-rdb")
    socket = folder / "redis.sock"
    settings = ("--port", 0, "--unixsocket", socket, "--save", "", "--dir", folder)
    with background(program, *settings, stdout=subprocess.DEVNULL) as server:
        wait_until(lambda: socket.exists() or server.poll() is not None, "redis-server")
        assert server.poll() is None, "redis-server ended"
        yield Redis(server.pid, socket)
