"""Whose frames and names a thread has, on every Python. Used as python_rows.Rows is."""

import os
import re
import subprocess

import pytest

import rig
from python_rows import HZ, SLACK, assert_waited, function, paths_of, python_names, under
from steering import finish, recorder

STATES = rig.TESTS / "workloads/python_states.py"


def record_states(folder, python, *cases):
    command = (python, "-B", STATES, rig.workload("states.so"), *cases)
    return rig.record(folder, "-F", HZ, "--", *command)


def is_free_threaded(python):
    return "t" in rig.run(python, "-c", "import sys; print(sys.abiflags)").stdout


class StateRows:
    @pytest.fixture(scope="class")
    def recording(self, python, tmp_path_factory):
        return record_states(tmp_path_factory.mktemp("states"), python, "names", "nests", "lends")

    @pytest.fixture(scope="class")
    def stacks(self, recording):
        return recording.stacks("--no-kernel", "--by", "thread")

    def test_a_borrowed_state_is_its_runners(self, recording, stacks):
        borrowed = under(stacks, "borrower", "nap")
        assert_waited(borrowed, recording.measured["borrower"])
        assert borrowed.under("run_loan") == borrowed
        assert {path[:3] for path in paths_of(borrowed)} == {("<module>", "borrower", "nap")}
        own = under(stacks, "lends", "nap")
        assert_waited(own, recording.measured["lender"])
        assert {path[:3] for path in paths_of(own)} == {("<module>", "lends", "nap")}
        idle = stacks.under("run_loan", re.compile("pause"))
        assert idle.time() > 0.05 and paths_of(idle) == {()}

    def test_interpreters_nest_in_any_order(self, recording, stacks):
        found = under(stacks, "nests", "nap")
        assert_waited(found, recording.measured["nested"])
        wanted = ("<module>", "nests", "enter", *("<module>", "enter") * 3, "nap")
        assert paths_of(under(found, "[sleep]")) == {wanted}

    def test_threads_have_their_own_names(self, recording):
        threads = recording.json()["threads"]
        titles = {"MainThread", "second name", "a name of over fifteen bytes", "поток 線"}
        assert titles <= {thread["title"] for thread in threads}
        chosen = recording.stacks("--no-kernel", "--by", "thread", "--comm", "second name")
        assert_waited(
            under(chosen, "renamed", "nap"),
            recording.measured["before"] + recording.measured["after"],
        )
        assert {stack[1].rpartition(" (")[0] for stack in chosen} == {"second name"}

    def test_a_daemon_keeps_its_frames_at_exit(self, python, tmp_path):
        recording = record_states(tmp_path, python, "leaves_a_daemon")
        stacks = recording.stacks("--no-kernel")
        # It may have had to wait for a CPU before it could begin.
        waited = stacks.under(function("_bootstrap"), function("wait_for_job"), function("get"))
        assert waited.time() + stacks.time("[runqueue]") >= recording.measured["daemon"] - SLACK
        long_waits = [s for s in stacks.under("start_thread", "[sleep]") if stacks[s] > 0.1]
        assert long_waits and all(python_names(stack) for stack in long_waits)

    def test_code_that_is_not_resident(self, python, tmp_path):
        path, cases = tmp_path / "profile.dwell", ("waits_for_a_line", "evicts", "waits_for_a_line")
        command = (python, "-B", STATES, rig.workload("states.so"), *cases)
        with rig.background(*command, stdin=subprocess.PIPE) as process:
            assert rig.read_line(process) == "ready"
            with recorder(path, "-F", HZ, "-p", process.pid) as dwell:
                os.write(process.stdin.fileno(), b"\n")
                measured = rig.measured("\n".join(iter(lambda: rig.read_line(process), "ready")))
                stacks = finish(dwell, path).stacks("--no-kernel", "--lines")
        for part in ("code", "name", "lines"):
            found = stacks.under(function("run"), re.compile(rf"^absent_{part}_x+ \(absent.py:"))
            assert_waited(found, measured[part])
            reading = found.under(re.compile("read$"), "[sleep]")
            # A free-threaded build finds a thread's own bytecode through the code object. Without
            # that, the frame has its function's first line.
            lines = "13" if part == "code" and is_free_threaded(python) else "3"
            assert reading and reading.under(re.compile(rf"absent.py:[{lines}]\)$")) == reading
