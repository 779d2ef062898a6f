"""What dwell must show on every Python. A suite inherits Rows, and gives it a `python` fixture."""

import os
import re
from pathlib import Path

import pytest

import rig

CASES = rig.TESTS / "workloads/python_cases.py"
HZ = 499 if rig.IN_GUEST else 1999
# For the moments on a CPU around a wait, which are sampled. Only at HZ is it more than a tick.
SLACK = 0.005
PYTHON_FRAME = re.compile(r"(.*) \(.*:\d+\)")
TOGETHER = (
    *("paths", "through_c", "reads", "contends", "collects", "names", "reuses_addresses"),
    *("resumes", "deep", "lines", "corrupts", "compiles", "children"),
    *("native_thread", "subinterpreter", "thread_per_request"),
)


def function(name):
    """Matches a Python frame by the last part of its name, which is all that 3.9 and 3.10 know."""
    return re.compile(rf"^(.*\.)?{re.escape(name)} \(.*:\d+\)$")


def under(stacks, *names):
    return stacks.under(*(name if name[0] in "<[" else function(name) for name in names))


def python_names(stack):
    matches = map(PYTHON_FRAME.fullmatch, stack)
    return [match[1].split(".")[-1] for match in matches if match]


def paths_of(stacks):
    return {tuple(python_names(stack)) for stack in stacks}


def assert_waited(stacks, true):
    """A function's time holds the time that it measured, which holds its sleep. Neither is sampled.

    It may be preempted on either side of reading its clock, so no one figure is equal to `true`.
    """
    assert stacks.time("[sleep]") <= true + SLACK
    assert stacks.time() >= true - SLACK


def sampling_error(recording, case, true, calls):
    """For time that a case spent in so many calls. Each switch starts a wait, and then a run."""
    (switches,) = re.findall(rf"^switches {case} (\d+)$", recording.stdout, re.MULTILINE)
    return rig.sampling_error(true, HZ, stretches=calls + 2 * int(switches))


def calls_of(recording, name):
    return recording.stdout.count(f"time {name} ")


def assert_burned(stacks, recording, case, name):
    """As assert_waited, for time that is sampled."""
    true = recording.measured[name]
    error = sampling_error(recording, case, true, calls_of(recording, name))
    assert error < true
    assert under(stacks, "spin_until").time() <= true + error
    assert stacks.time() >= true - error


def line_of(text):
    lines = CASES.read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if text in line)


def losses(recording):
    return dict(recording.query("SELECT name, count FROM loss"))


def faulty_share(recording):
    lost = losses(recording)
    faulty = lost.get("python_torn", 0) + lost.get("python_unnamed", 0)
    return faulty / recording.json()["samples"]["total"]


def take_normal_priority():
    """dwell runs ahead of a busy target only if nobody has lowered its priority."""
    os.setpriority(os.PRIO_PROCESS, 0, 0)


def record_cases(folder, python, *cases, **options):
    return rig.record(folder, "-F", HZ, "--", python, CASES, *cases, **options)


def assert_four_paths(recording):
    stacks = recording.stacks("--no-kernel").under(function("paths"), function("nap"))
    for path in ("a.c", "a.d", "b.a.c", "b.a.d"):
        wanted = ["paths", *path.split("."), "nap"]
        found = {s: stacks[s] for s in stacks if python_names(s)[2 : 2 + len(wanted)] == wanted}
        assert_waited(rig.Stacks(found), recording.measured[path])


def assert_collections(recording):
    stacks = recording.stacks("--no-kernel")
    for name in ("make_garbage", "collect_explicitly"):
        found = under(stacks, name, "<GC>")
        outside_callbacks = found.time() - under(found, "on_collection").time()
        true = recording.measured[f"gc.{name}"]
        error = sampling_error(recording, "collects", true, calls_of(recording, f"gc.{name}"))
        assert error < true
        # A callback may be preempted on either side of reading its clock.
        assert outside_callbacks <= true + error
        assert outside_callbacks + under(stacks, name, "on_collection").time() >= true - error
        assert {python_names(s[: s.index("<GC>")])[-1] for s in found} == {name}
    finaliser = under(stacks, "collect_finalised", "<GC>", "__del__", "nap")
    assert finaliser.time() >= 0.04 - SLACK
    assert under(stacks, "bystander").time() > 0.02
    assert not under(stacks, "bystander", "<GC>")


def assert_gil_waits(recording, free_threaded=False):
    spinning = under(recording.stacks("--no-kernel"), "run", "spin")
    total, elapsed = recording.measured["spin"], recording.measured["spin.elapsed"]
    error = sampling_error(recording, "contends", total, 4)
    assert under(spinning, "timed_spin").time() - error <= total <= spinning.time() + error
    holding = under(recording.stacks("--mode", "gil"), "run", "spin")
    if free_threaded:
        assert not spinning.under("<GIL wait>") and not holding
        return
    # One holds the lock at a time, or none while the next waits for a CPU. The rest wait for it.
    waiting = spinning.time("<GIL wait>")
    assert total > 3 * elapsed
    assert recording.measured["spin.held"] - error <= holding.time() <= elapsed + error
    assert waiting + holding.time() >= total - error
    assert not holding.under("<GIL wait>")


def assert_compiler_is_named(recording):
    compiling = under(recording.stacks("--no-kernel"), "compiles")
    parser = compiling.time(re.compile("^_PyPegen_run_parser"))
    compiler = compiling.time(re.compile("^(_PyAST_Compile|PyAST_CompileObject|builtin_compile)$"))
    either = compiling.time(re.compile("^_?Py(Pegen|AST|_Compile)|^builtin_compile$"))
    assert parser > 0 and compiler > 0
    true = recording.measured["compiles"]
    assert either >= true - rig.sampling_error(true, recording.meta("frequency_hz"))


class Rows:
    @pytest.fixture(scope="class")
    def recording(self, python, tmp_path_factory):
        return record_cases(tmp_path_factory.mktemp("python"), python, *TOGETHER)

    @pytest.fixture(scope="class")
    def stacks(self, recording):
        return recording.stacks("--no-kernel")

    @pytest.fixture(scope="class")
    def facts(self, python):
        ask = "import sys; print(sys.version_info[1], sys.abiflags)"
        minor, flags = rig.run(python, "-c", ask).stdout.split(" ")
        return {"minor": int(minor), "free_threaded": "t" in flags}

    def test_four_paths(self, recording):
        assert_four_paths(recording)

    def test_only_libraries_stand_beside_python_frames(self, stacks):
        for stack in under(stacks, "paths", "nap", "[sleep]"):
            first = next(i for i, frame in enumerate(stack) if frame.startswith("<module> "))
            assert stack[1] == "_start"
            assert all("libc_start" in frame for frame in stack[2:first])
            native = [frame for frame in stack[first:-1] if not PYTHON_FRAME.fullmatch(frame)]
            assert native[0] == "time.sleep" and native[1:]
            assert not any(re.search("Py|python|time_sleep", name) for name in native)

    def test_python_calls_c_calls_python(self, recording, stacks):
        for name in ("sort_key", "compare"):
            found = under(stacks, name, "burn")
            assert_burned(found, recording, "through_c", name)
            assert {path[:5] for path in paths_of(found)} == {
                ("<module>", "main", "through_c", name, "burn")
            }
        order = (function("through_c"), re.compile("^ffi_call"), re.compile("qsort"))
        callback = under(stacks, "compare")
        assert callback.under(*order, re.compile("ffi"), function("compare")) == callback

    def test_reduced_views(self, recording, stacks):
        def callback(*view):
            found = under(recording.stacks("--mode", "cpu", "--by", "none", *view), "compare")
            return {tuple(frame.split(" ")[0] for frame in stack) for stack in found}

        outer = ("<module>", "main", "through_c")
        assert {path[:4] for path in callback("--python")} == {(*outer, "compare")}
        for path in callback("--native"):
            assert path[:4] == ("<native>", *outer)
            assert re.fullmatch(
                r"(\S+__call__ )?<native>", " ".join(path[4 : path.index("compare")])
            )
        folded = recording.stacks("--no-kernel", "--no-gc")
        assert not folded.under("<GC>")
        whole = under(stacks, "collect_explicitly").time()
        assert under(folded, "collect_explicitly").time() == pytest.approx(whole, abs=1e-3)

    def test_read_without_the_gil(self, recording, stacks):
        assert_waited(under(stacks, "run", "reader"), recording.measured["reader"])
        assert under(stacks, "reader").time(re.compile("read$"), "[sleep]") > 0.08
        assert under(recording.stacks("--mode", "gil"), "reader", "[sleep]") == {}

    def test_gil_wait(self, recording, facts):
        assert_gil_waits(recording, facts["free_threaded"])

    def test_collections(self, recording):
        assert_collections(recording)

    def test_names_in_any_script(self, recording, stacks):
        for name in ("café", "функция", "函数", "𠮷野家"):
            found = stacks.under(f"{name} (/données/файл_文件_😀.py:1)")
            assert_waited(found, recording.measured[name])

    def test_reused_addresses_have_their_own_names(self, stacks):
        for number in range(40):
            module = f"<module> (file_{number:02}.py:1)"
            assert stacks.time(module, f"short_{number:02} (file_{number:02}.py:1)") > 0.002

    def test_generators_and_coroutines(self, recording, stacks):
        for consumer in ("first_consumer", "second_consumer"):
            found = under(stacks, consumer, "nap", "[sleep]")
            assert {path[2:5] for path in paths_of(found)} == {("resumes", consumer, "producer")}
        found = under(stacks, "inner_coroutine", "nap")
        assert_waited(found, recording.measured["coroutine"])
        awaiting = ("resumes", "run_forever", "_run", "outer_coroutine", "inner_coroutine")
        assert under(found, *awaiting) == found

    def test_deep_stacks(self, recording, stacks):
        napping = stacks.under(function("nap"))
        for name, frames in (("deep", ["recurse"] * 500), ("mixed", ["recurse_through_c"] * 200)):
            wanted = ["<module>", "main", "deep", *frames, "nap"]
            found = {s: napping[s] for s in napping if python_names(s)[: len(wanted)] == wanted}
            assert_waited(rig.Stacks(found), recording.measured[name])
            assert all(stack[1] == "_start" for stack in found)
        too_deep = under(napping, "[truncated]", *["recurse"] * 1000)
        assert_waited(too_deep, recording.measured["too_deep"])
        assert not too_deep.under("_start")

    def test_names_and_lines(self, recording, stacks, facts):
        name = "Thing.two_lines" if facts["minor"] >= 11 else "two_lines"
        found = stacks.under(f"{name} ({CASES}:{line_of('def two_lines')})", "[sleep]")
        assert {path[-3:] for path in paths_of(found)} == {("make_thing", "__init__", "two_lines")}
        by_line = recording.stacks("--lines")
        for which, least in (("first", 0.04), ("second", 0.12)):
            found = by_line.under(f"{name} ({CASES}:{line_of(f'# the {which} line')})")
            assert found.time() >= least - SLACK
            assert found.time("[sleep]") <= recording.measured[f"{which}_line"] + SLACK

    def test_corrupt_and_looping_frames_are_truncated(self, recording, stacks):
        found = under(stacks, "[truncated]", "corrupted")
        assert found.time() >= 4 * 0.04 - SLACK
        assert paths_of(found) == {("corrupted",)}
        assert losses(recording)["python_torn"] >= 4

    def test_compiler_is_named(self, recording):
        assert_compiler_is_named(recording)

    def test_children(self, recording, stacks):
        forked = under(stacks, "children", "in_forked_child", "burn")
        assert_burned(forked, recording, "children", "forked")
        assert_waited(under(stacks, "in_new_program", "nap"), recording.measured["executed"])

    def test_a_thread_that_python_did_not_start(self, recording, stacks):
        found = under(stacks, "in_native_thread", "nap")
        assert_waited(found, recording.measured["native_thread"])
        assert found.under("start_thread", re.compile("ffi"), function("nap")) == found

    def test_a_thread_for_each_request(self, recording, stacks):
        served, true = under(stacks, "serve_request"), recording.measured["request"]
        # Only the sleeps are long enough to be measured.
        error = rig.sampling_error(max(true - served.time("[sleep]"), 0), HZ)
        assert served.time() >= true - error
        sleeps = stacks.under("start_thread", re.compile("nanosleep|select"), "[sleep]")
        assert under(sleeps, "serve_request")
        assert all(python_names(stack) for stack in sleeps)
        assert not stacks.under("[truncated]", "start_thread")

    def test_a_subinterpreter_is_under_its_caller(self, recording, stacks):
        found = under(stacks, "inside")
        assert found.time() >= 0.04 - SLACK
        assert found.time("[sleep]") <= recording.measured["subinterpreter"]
        assert paths_of(found) == {("<module>", "main", "subinterpreter", "<module>", "inside")}

    def test_call_heavy_stacks_are_whole(self, python, tmp_path):
        recording = rig.record(tmp_path, "-F", 4999, "--", python, CASES, "calls")
        assert faulty_share(recording) < 0.001
        possible = re.compile(
            "<module> main calls( (fibonacci )*fibonacci| counter| __init__)?( leaf| report)?"
        )
        ours = recording.stacks().under(re.compile(r"^(calls|leaf|counter|fibonacci) \("))
        running = {s: ours[s] for s in ours if s[-1] != "[runqueue]"}
        wrong = sum(
            running[s] for s in running if not possible.fullmatch(" ".join(python_names(s)))
        )
        rig.assert_sampled(ours.time(), recording.measured["calls"], 4999)
        assert wrong < 0.001 * sum(running.values())

    @pytest.mark.real_machine
    def test_512_threads(self, python, tmp_path):
        seconds = 5
        with rig.background(python, CASES, "many_threads") as process:
            assert rig.read_line(process) == "ready"
            # The threads wake in bursts, which a busy machine may keep dwell from reading.
            arguments = ("-p", process.pid, "-d", seconds, "--buffer-size", "64M")
            recording = rig.record(tmp_path, *arguments, preexec_fn=take_normal_priority)
        stacks = recording.stacks("--no-kernel")
        workers = stacks.time() - stacks.time("_start")
        assert under(stacks, "hash_and_sleep").time() >= 0.99 * workers
        rig.assert_sampled(workers, 512 * seconds, 1e9 / recording.meta("widest_tick_ns"))

    def test_threads_that_never_wake(self, python, tmp_path):
        with rig.background(python, CASES, "never_wakes") as process:
            assert rig.read_line(process) == "ready"
            states = list(Path(f"/proc/{process.pid}/task").glob("*/stat"))
            rig.wait_until(lambda: all(") S " in state.read_text() for state in states))
            recording = rig.record(tmp_path, "-p", process.pid, "-d", "200ms")
        stacks, duration = recording.stacks(), recording.json()["duration_ns"] / 1e9
        for path in (("_bootstrap", "sleep_forever"), ("main", "never_wakes", "wait")):
            assert under(stacks, *path, "[sleep]").time() == pytest.approx(duration, rel=0.01)

    def test_offsets_agree_with_the_headers(self, python, tmp_path):
        ask = "import sysconfig; print(sysconfig.get_path('include'))"
        headers = rig.run(python, "-c", ask).stdout.strip()
        folders = (
            headers,
            *(rig.ROOT / f for f in ("user", "user/runtimes", "bpf/runtimes", "include")),
        )
        sources = (rig.TESTS / "python/layout.c", rig.ROOT / "user/runtimes/python/layout.c")
        rig.run("cc", "-DNDEBUG", *(f"-I{f}" for f in folders), *sources, "-o", tmp_path / "layout")
        dump = (
            "import ctypes, os; "
            "os.write(1, (ctypes.c_char * 1024).in_dll(ctypes.pythonapi, '_PyRuntime').raw)"
        )
        script = '"$0" -c "$1" | "$2"'
        printed = rig.run("sh", "-c", script, python, dump, tmp_path / "layout").stdout
        from_headers, from_dwell = printed.splitlines()
        assert from_dwell == from_headers
