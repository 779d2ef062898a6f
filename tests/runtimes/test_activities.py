"""Activities in real runtimes, against the times that the runtimes measured themselves."""

import re
import sys

import pytest
from pytest import approx

import rig

CASES = rig.TESTS / "activities"
HZ = 997
# What the manual promises.
COMPILE_ERROR = 0.10
GC_ERROR = 0.15


class Run:
    def __init__(self, folder, *command):
        self.recording = rig.record(folder, "-F", HZ, "--", *command)
        self.measured = self.recording.measured
        self.threads = self.recording.json()["threads"]

    def time(self, *activities, thread=".*"):
        named = [each for each in self.threads if re.fullmatch(thread, each["name"])]
        assert named
        return sum(each["activities"][name] for each in named for name in activities) / 1e9

    def cpu_time(self, activity, *view):
        return self.recording.json("--mode", "cpu", *view)["activities"][activity] / 1e9


def assert_covers(found, true):
    """The runtime timed one thread's pauses. Its helpers' work, and work between them, is extra."""
    error = rig.sampling_error(true, HZ)
    assert error < true
    assert found >= true - error


def assert_parked_time_is_not_counted(run, activity, helpers):
    """Helpers that rested for a second have no more of the activity than they were awake."""
    threads = [each for each in run.threads if re.fullmatch(helpers, each["name"])]
    awake = sum(each["cpu_ns"] + each["runqueue_ns"] for each in threads) / 1e9
    assert sum(each["sleep_ns"] for each in threads) / 1e9 >= 1
    assert 0 < run.time(activity, thread=helpers) <= awake + rig.sampling_error(awake, HZ)


def julia(folder, case, *options):
    program = rig.conda("julia") / "bin/julia"
    return Run(folder, program, "--startup-file=no", *options, CASES / "cases.jl", case)


def test_julia_compiling_and_collecting(tmp_path):
    run = julia(tmp_path, "alone", "--threads=1,0", "--gcthreads=1")
    assert run.time("compile") == approx(run.measured["compile"], rel=COMPILE_ERROR)
    assert run.time("gc") == approx(run.measured["gc"], rel=GC_ERROR)
    assert run.time("compile-wait") < 0.02 * run.measured["compile"]


def test_two_julia_threads_that_compile_each_get_their_share(tmp_path):
    run = julia(tmp_path, "together", "--threads=2,1", "--gcthreads=2")
    for name in ("longer", "shorter"):
        found = run.time("compile", "compile-wait", thread=name)
        assert found == approx(run.measured[name], rel=COMPILE_ERROR)
        assert run.time("compile", thread=name) > run.time("compile-wait", thread=name)
    assert_parked_time_is_not_counted(run, "gc", "julia")


def test_waiting_for_julias_compiler(tmp_path):
    run = julia(tmp_path, "blocked", "--threads=2,1")
    holder, waiter = sorted(
        ("one", "other"), key=lambda name: run.time("compile-wait", thread=name)
    )
    waited = run.time("compile-wait", thread=waiter)
    assert waited == approx(run.measured[waiter], rel=COMPILE_ERROR)
    assert run.time("compile-wait", thread=holder) < waited / 2
    held = run.time("compile", "compile-wait", thread=holder)
    assert held == approx(run.measured[holder], rel=COMPILE_ERROR)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    return Run(folder, sys.executable, CASES / "cases.py", folder)


@pytest.mark.parametrize(
    ("thread", "activity"),
    [
        ("collecting", "gc"),
        ("compiling", "compile"),
        ("importing", "import"),
        ("waiting", "gil-wait"),
    ],
)
def test_python(python, thread, activity):
    assert python.time(activity, thread=thread) == approx(python.measured[thread], rel=GC_ERROR)
    assert python.time("lock-wait", thread=thread) < 0.05 * python.measured[thread]


def test_a_users_activity_counts_nested_frames_once(python):
    view = ("--activity", "loading=<module>.*(outer|inner)\\.py", "--comm", "^importing$")
    found = python.recording.json(*view)["activities"]["loading"] / 1e9
    assert found == approx(python.measured["importing"], rel=GC_ERROR)


def test_the_summary_has_totals_and_threads(python):
    summary = python.recording.report()
    assert re.search(r"activities: compile [\d.]+ m?s, gc [\d.]+ m?s, import", summary)
    assert re.search(r"collecting \(\d+\)\D*gc [\d.]+ m?s", summary)


def test_go(tmp_path):
    rig.run("go", "build", "-o", tmp_path / "cases", CASES / "cases.go")
    run = Run(tmp_path, tmp_path / "cases")
    rig.assert_sampled(run.cpu_time("gc"), run.measured["gc"], HZ, stolen=run.recording.stolen)
    assert_parked_time_is_not_counted(run, "gc", "cases")


def test_node(tmp_path):
    run = Run(tmp_path, "node", CASES / "cases.mjs")
    for activity in ("gc", "compile"):
        assert_covers(run.time(activity), run.measured[activity])
        assert_parked_time_is_not_counted(run, activity, ".*")


@pytest.mark.parametrize(("collector", "helpers"), [("G1", "G[C1] .*"), ("Serial", "VM Thread")])
def test_the_jvm(tmp_path, collector, helpers):
    flags = (f"-XX:+Use{collector}GC", "-XX:-UseDynamicNumberOfCompilerThreads")
    run = Run(tmp_path, "java", *flags, CASES / "Cases.java")
    assert_covers(run.time("gc"), run.measured["gc"])
    # The compilers work on while their counts are read, and after. Those leave out stolen time.
    least, most = (
        run.cpu_time("compile", "--to", f"@{run.measured[moment]:.3f}")
        for moment in ("counted_from", "counted_to")
    )
    assert_covers(most, run.measured["compile"])
    counted = run.measured["compile"]
    assert least <= counted + run.recording.stolen + rig.sampling_error(counted, HZ)
    for activity, threads in (("gc", helpers), ("compile", "C[12] .*")):
        assert_parked_time_is_not_counted(run, activity, threads)
