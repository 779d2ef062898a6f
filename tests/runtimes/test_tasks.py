"""Task time, against the clocks of the programs that have the tasks."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import rig
import steering
from task_rig import assert_sites, function

WORKLOADS = rig.TESTS / "workloads"
ASYNC = WORKLOADS / "async_tasks.py"
GEVENT = WORKLOADS / "gevent_tasks.py"
PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]
FAST = ("-F", 499)


def python(version: str) -> Path:
    """For greenlets, Debian has version 2 on Python 3.11, and "async" version 3 on 3.12."""
    if version == "debian":
        return Path("/usr/bin/python3")
    return rig.conda(version if version == "async" else f"python{version}") / "bin/python3"


@pytest.fixture(scope="module")
def go_programs(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    """Debian's Go has labels in a map, and conda-forge's in a slice."""
    folder, programs = tmp_path_factory.mktemp("go"), {}
    for name, go, flags, cgo in [
        ("debian", "/usr/bin/go", [], "1"),
        ("stripped", rig.conda("go") / "bin/go", ["-ldflags=-s -w"], "0"),
    ]:
        programs[name] = folder / name
        command = (go, "build", *flags, "-o", programs[name], WORKLOADS / "goroutines.go")
        rig.run(*command, env=os.environ | {"CGO_ENABLED": cgo}, timeout=600)
    return programs


@pytest.mark.parametrize(
    ("build", "scene", "count"),
    [("debian", "sites", 10), ("stripped", "sites", 10000), ("stripped", "brief", 10)],
)
def test_goroutines(
    tmp_path: Path, go_programs: dict[str, Path], build: str, scene: str, count: int
) -> None:
    recording = rig.record(tmp_path, *FAST, "--", go_programs[build], scene, count, 1.5)
    assert_sites(recording, recording.measured, steady=(scene, count) == ("sites", 10))


@pytest.mark.parametrize("build", ["debian", "stripped"])
def test_goroutines_on_threads_and_labels(
    tmp_path: Path, go_programs: dict[str, Path], build: str
) -> None:
    recording = rig.record(tmp_path, *FAST, "--", go_programs[build], "sites", 4, 1)
    stacks, clocks = recording.stacks("--tasks"), recording.measured
    assert stacks.time("main.inSyscall") == pytest.approx(clocks["inSyscall"], rel=0.05)
    assert stacks.time("main.inSyscall", "[blocked]") > 0
    assert not stacks.under("main.inSyscall", "[suspended]")
    assert not stacks.under("runtime.bgsweep")

    def labelled(label: str, *view: str) -> str:
        command = (
            "go",
            "tool",
            "pprof",
            "-top",
            "-nodefraction=0",
            f"-tagfocus={label}",
        )
        return rig.run(*command, recording.export(".pb.gz", *view), timeout=600).stdout

    queued = labelled("tenant=^a&b=c$", "--tasks")
    assert "main.onChannel" in queued
    assert "main.onTimer" not in queued
    summed = labelled("stage=sum")
    assert "main.compute" in summed
    assert "main.inSyscall" not in summed


@pytest.mark.parametrize(
    ("version", "scene", "count"),
    [
        *((version, "sites", 10) for version in ("3.9", "3.10", "3.13t", "3.15")),
        *((version, "sites", 10000) for version in ("3.11", "3.14")),
        *((version, "brief", 10) for version in ("3.13", "3.14")),
    ],
)
def test_asyncio(tmp_path: Path, version: str, scene: str, count: int) -> None:
    recording = rig.record(tmp_path, *FAST, "--", python(version), ASYNC, scene, count, 1.5)
    assert_sites(recording, recording.measured, steady=(scene, count) == ("sites", 10))


@pytest.mark.parametrize("interpreter", ["debian", "3.14t"])
def test_a_loop_on_each_thread(tmp_path: Path, interpreter: str) -> None:
    recording = rig.record(tmp_path, *FAST, "--", python(interpreter), ASYNC, "loops", 3, 1.5)
    assert_sites(recording, recording.measured, steady=True)


@pytest.mark.parametrize("version", PYTHONS)
def test_a_task_is_under_those_that_await_it(tmp_path: Path, version: str) -> None:
    recording = rig.record(tmp_path, *FAST, "--", python(version), ASYNC, "chains", 1, 0.2)
    stacks = recording.stacks("--tasks", "--by", "thread")
    ways = ["by_gather", "by_wait_for", "by_shield", "by_wait"]
    for way in ways + ["by_group"] * (version not in ("3.9", "3.10")):
        chain = [function(name) for name in ("main", "chains", way, "leaf")]
        assert stacks.time(*chain, function("sleep"), "[suspended]", "[timer]") > 0, way
        assert stacks.time(*chain, function("compute")) > 0, way
        assert stacks.time(function(way), "[suspended]", "[task]") > 0, way
    assert stacks.time(re.compile(r"^job-\* "), function("by_wait"), function("compute")) > 0
    assert not stacks.under(re.compile("_run_once"))


def under_wrk(folder: Path, *command: object) -> None:
    """The server's clocks start with its load, so the recording is begun before that."""
    with rig.background(
        rig.DWELL, "record", "-q", *FAST, "-o", folder / "server.dwell", "--", *command
    ) as server:
        rig.run("wrk", "-t1", "-c16", "-d1s", f"http://{rig.read_line(server).strip()}/")
        output = server.communicate(timeout=rig.TIMEOUT)[0]
    assert_sites(rig.Recording(folder / "server.dwell", output, ""), rig.measured(output))


def test_net_http(tmp_path: Path, go_programs: dict[str, Path]) -> None:
    under_wrk(tmp_path, go_programs["stripped"], "serve", 0, 2.5)


def test_aiohttp_on_uvloop(tmp_path: Path) -> None:
    under_wrk(tmp_path, python("async"), ASYNC, "serve", 0, 2.5, "uvloop")


def stalls(summary: str) -> dict[str, list[str]]:
    """The rows of the table of blocked loops, by what follows their numbers."""
    table = summary.partition("Blocked an event loop")[2].partition("\n\n")[0]
    rows = re.findall(r"^ *([\d.]+ m?s) +(\S+) +([\d.]+ m?s|-)  (.*)$", table, re.MULTILINE)
    return {row[-1]: list(row[:-1]) for row in rows}


def stall_in(summary: str, kind: str, name: str) -> list[str]:
    [row] = [
        row for place, row in stalls(summary).items() if re.match(rf"{kind} .*\b{name}\b", place)
    ]
    return row


def seconds_in(words: str) -> float:
    return float(words.split()[0]) / (1000 if words.endswith("ms") else 1)


def assert_naps(row: list[str], clock: float) -> None:
    """Three of 60 ms. The program's clock also has its waits for a CPU."""
    assert 0.95 * 3 * 0.06 <= seconds_in(row[0]) <= 1.05 * clock
    assert row[1] == "3"


def assert_no_stall_in(recording: rig.Recording, name: str) -> None:
    """Of 2 ms at a time, which takes the 80 ms of a stall only if a hypervisor has the CPU."""
    longest = 0.002 + recording.stolen + 2 / rig.DEFAULT_HZ
    for place, row in stalls(recording.report("--limit", 0)).items():
        assert name not in place or seconds_in(row[2]) <= longest, place


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_blocked_loop(tmp_path: Path, loop: str) -> None:
    recording = rig.record(tmp_path, "--", python("async"), ASYNC, "stalls", 3, 0, loop)
    summary = recording.report("--limit", 0)
    assert_naps(stall_in(summary, "timer", "blocking_call"), recording.measured["blocking_call"])
    total, times, _ = stall_in(summary, "computing", "long_computation")
    assert times == "3"
    rig.assert_sampled(seconds_in(total), 3 * 0.2)
    assert stall_in(summary, "computing", "long_callback")[1] == "1"
    assert_no_stall_in(recording, "short_computation")


@pytest.mark.parametrize(
    ("version", "scene", "count"),
    [
        ("debian", "sites", 10),
        ("async", "sites", 10000),
        ("async", "brief", 10),
        ("debian", "scattered", 300),
    ],
)
def test_greenlets(tmp_path: Path, version: str, scene: str, count: int) -> None:
    recording = rig.record(tmp_path, *FAST, "--", python(version), GEVENT, scene, count, 1.5)
    assert_sites(recording, recording.measured, steady=(scene, count) == ("sites", 10))
    assert not recording.stacks("--tasks").under(re.compile(r"Hub\.run"))


@pytest.mark.parametrize("version", ["debian", "async"])
def test_why_a_greenlet_waits(tmp_path: Path, version: str) -> None:
    recording = rig.record(tmp_path, *FAST, "--", python(version), GEVENT, "reasons", 0, 0.3)
    for reason in ("channel", "lock", "condition", "task", "other"):
        site = recording.stacks("--tasks").under(re.compile(rf"\.in_{reason} "), "[suspended]")
        assert site.time(f"[{reason}]") == site.time() > 0, reason


def test_greenlets_without_gevent(tmp_path: Path) -> None:
    """-X dev puts a header before each object."""
    command = (python("async"), "-X", "dev", GEVENT, "plain", 10, 1.5)
    recording = rig.record(tmp_path, *FAST, "--", *command)
    stacks, clocks = recording.stacks("--tasks"), recording.measured
    parked = stacks.time(re.compile(r"\.parked "), "[suspended]")
    assert parked == pytest.approx(clocks["parked"], rel=0.05)
    napping = stacks.time(re.compile(r"\.napping "), "[blocked]")
    napping += stacks.time(re.compile(r"\.napping "), "[ready]")
    assert napping == pytest.approx(clocks["napping"], rel=0.05)
    assert not stalls(recording.report())


def test_gunicorns_gevent_worker(tmp_path: Path) -> None:
    command = (python("async"), "-B", "-m", "gunicorn", "-k", "gevent", "-b", "127.0.0.1:0")
    command += ("--pythonpath", WORKLOADS, "gevent_tasks:application")
    options = {"cwd": tmp_path, "env": os.environ | {"HOME": str(tmp_path)}}
    with rig.background(*command, stderr=subprocess.STDOUT, **options) as server:
        address = rig.wait_until(lambda: re.search(r"http://[\d.:]+", rig.read_line(server)))[0]
        with rig.background("wrk", "-t1", "-c16", "-d600s", address):
            dump = ("dump", "--tasks", "-p", server.pid)
            rig.wait_until(lambda: "on_timer" in rig.dwell(*dump, check=False).stdout)
            recording = rig.record(tmp_path, *FAST, "-d", 1.5, "-p", server.pid)
    handlers = recording.stacks("--tasks").under(function("application"))
    assert handlers.time(function("on_timer"), "[timer]") > 0
    assert handlers.time(function("on_network"), "[network]") > 0
    # In the middle of a switch, the C stack is partly another greenlet's.
    truncated = recording.stacks().under("[truncated]", function("application"))
    assert truncated == truncated.under(re.compile("switch|slp_"))


def test_a_blocked_hub(tmp_path: Path) -> None:
    """The long computation is the main greenlet's."""
    recording = rig.record(tmp_path, "--", python("async"), GEVENT, "stalls", 3, 0)
    summary, stacks = recording.report("--limit", 0), recording.stacks("--tasks")
    assert stall_in(summary, "timer", "blocking_call")[1] == "3"
    assert stall_in(summary, "computing", "long_computation")[1] == "3"
    assert_no_stall_in(recording, "polite")
    assert stacks.time(function("stalls"), function("long_computation")) > 0
    assert stacks.time(function("polite"), function("sleep"), "[ready]") > 0
    assert not stacks.under(function("polite"), "[suspended]")


def test_a_blocked_node(tmp_path: Path) -> None:
    script = """
        let ns = 0n;
        process.on("exit", () => console.log(`time nap ${ns}`));
        function nap() {
            ns -= process.hrtime.bigint();
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
            ns += process.hrtime.bigint();
        }
        for (const ms of [200, 500, 800]) setTimeout(function late() { nap(); }, ms);
        function spin() { for (const end = Date.now() + 20; Date.now() < end; ); }
        function again(left) { spin(); if (left) setImmediate(again, left - 1); }
        setTimeout(again, 900, 30);
    """
    recording = rig.record(tmp_path, "--", rig.conda("node22") / "bin/node", "-e", script)
    summary = recording.report("--limit", 0)
    assert_naps(stall_in(summary, r"(?!busy)\w+", "nap"), recording.measured["nap"])
    assert [place for place in stalls(summary) if re.match(r"busy .*\bspin\b", place)]
    assert not [place for place in stalls(summary) if place.startswith("computing")]


def test_every_view_of_tasks(tmp_path: Path, go_programs: dict[str, Path]) -> None:
    recording = rig.record(tmp_path, "--", go_programs["stripped"], "sites", 10, 1.5)
    threads, tasks = recording.json(), recording.json("--tasks")
    assert not recording.stacks().under("[suspended]")
    assert threads["wall_ns"] <= len(threads["threads"]) * threads["duration_ns"]
    assert tasks["wall_ns"] == pytest.approx(recording.stacks("--tasks").time() * 1e9, rel=1e-3)
    assert tasks["wall_ns"] == sum(task["wall_ns"] for task in tasks["tasks"])
    assert re.search(r"Top task waits.*\n.* timer +time\.Sleep < main\.onTimer", recording.report())

    halves = [recording.json("--tasks", edge, "800ms")["wall_ns"] for edge in ("--from", "--to")]
    assert min(halves) > 0
    assert sum(halves) == pytest.approx(tasks["wall_ns"], rel=1e-6)

    for ending in (".svg", ".speedscope.json", ".trace.json", ".pstats"):
        assert b"main.onLock" in recording.export(ending, "--tasks").read_bytes(), ending

    other = rig.record(tmp_path, "--", go_programs["stripped"], "sites", 100, 0.7)
    changes = rig.dwell("diff", "--tasks", recording.path, other.path).stdout
    assert "main.onTimer" in changes
    assert "kinds of task, " in changes


def test_top_and_dump_of_a_running_program(go_programs: dict[str, Path]) -> None:
    with rig.background(go_programs["stripped"], "idle", 500, 1, stdin=subprocess.PIPE) as program:
        rig.read_line(program)
        top = rig.dwell("top", "--tasks", "--plain", "-n", 1, "-p", program.pid).stdout
        dump = json.loads(rig.dwell("dump", "--tasks", "-f", "json", "-p", program.pid).stdout)
    assert re.search(r"SUSP.*\n(.*\n)*.*main\.onTimer", top)
    parked = sum(
        group["count"] for group in dump["tasks"] if group["task"].startswith("main.onTimer")
    )
    assert parked == pytest.approx(500, rel=0.1)


def test_tasks_of_a_process_that_never_runs(tmp_path: Path) -> None:
    script = "import asyncio\nasync def nap(): print(flush=True); await asyncio.sleep(600)\n"
    script += "asyncio.run(nap())"
    with rig.background("/usr/bin/python3", "-c", script) as program:
        rig.read_line(program)
        recording = rig.record(tmp_path, "-d", 1.5, "-p", program.pid)
        assert ": 1.0 of nap" in rig.dwell("dump", "--tasks", "-p", program.pid).stdout
    assert recording.stacks("--tasks").time(function("nap")) == pytest.approx(1.5, rel=0.01)


def test_tasks_that_begin_while_dwell_is_held_up_get_no_time_from_before(tmp_path: Path) -> None:
    script = "import asyncio\nasync def nap(): print(flush=True); await asyncio.sleep(600)\n"
    script += "print(flush=True); input(); asyncio.run(nap())"
    path = tmp_path / "profile.dwell"
    with rig.background("/usr/bin/python3", "-c", script, stdin=subprocess.PIPE) as program:
        rig.read_line(program)
        with steering.recorder(path, "-p", program.pid) as dwell:
            rig.wait_until(lambda: rig.Recording(path).json()["duration_ns"], "a first commit")
            dwell.send_signal(signal.SIGSTOP)
            time.sleep(2.5)
            begun = time.monotonic()
            os.write(program.stdin.fileno(), b"\n")
            rig.read_line(program)
            dwell.send_signal(signal.SIGCONT)
            time.sleep(0.5)
            recording = steering.finish(dwell, path)
            lifetime = time.monotonic() - begun
    # A process without tasks rests for up to 0.75 s, and they are taken to begin halfway through.
    assert 0 < recording.stacks("--tasks").time(function("nap")) <= lifetime + 0.375
    assert "began while dwell was held up" in recording.stderr


def test_a_recording_without_tasks_says_so(tmp_path: Path) -> None:
    recording = rig.record(tmp_path, "--", "sleep", 0.1)
    assert "holds no tasks" in rig.dwell("report", "--tasks", recording.path).stderr
