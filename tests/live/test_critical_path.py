"""--critical-path keeps only the time that the end waited for."""

import re

import pytest

import rig

# With two jobs, a and then c set the length. b is longer than either, and d starts last but one.
MAKEFILE = """
all: c d
\t@sleep 0.21
a:
\t@sleep 0.51
b:
\t@sleep 0.72
c: a
\t@sleep 0.63
d: b
\t@sleep 0.14
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "Makefile").write_text(MAKEFILE)
    command = ("chrt", "--fifo", 1, "env", "-u", "MAKEFLAGS", "make", "-j2", "-C", folder)
    return rig.record(folder, "--", *command)


def command_pid(processes):
    """Its children have its name too, until they exec."""
    pids = {process["pid"] for process in processes}
    [pid] = {process["pid"] for process in processes if process["parent_pid"] not in pids}
    return pid


def test_a_builds_path_is_the_chain_that_set_its_length(build):
    table = build.report("--critical-path").split("Critical path, in order\n")[1].split("\n\n")[0]
    assert re.findall(r"sleep ([\d.]+)$", table, re.MULTILINE) == ["0.51", "0.63", "0.21"]
    asleep = build.stacks("--critical-path").time("sleep", "[sleep]")
    assert -0.02 <= asleep - 1.35 <= 0.02 + build.stolen


def test_the_total_is_the_elapsed_time(build):
    whole, path = build.json(), build.json("--critical-path")
    make = command_pid(whole["processes"])
    lives = [thread for thread in whole["threads"] if thread["tid"] == make]
    elapsed = max(each["end_ns"] for each in lives) - min(each["start_ns"] for each in lives)
    assert path["sampled"]["wall_ns"] == path["wall_ns"] == elapsed
    window = build.json("--critical-path", "--from", "0.25", "--to", "1")
    assert window["sampled"]["wall_ns"] == window["wall_ns"] == 750_000_000


def test_each_process_has_its_parent(build):
    processes = build.json()["processes"]
    make = command_pid(processes)
    assert [each["parent_pid"] for each in processes if each["name"] == "sleep"] == [make] * 5


def test_one_threads_path_goes_through_other_processes(tmp_path):
    command = ("chrt", "--fifo", 1, rig.workload("causes"), "tiers", "unix", "sleep", 40_000)
    recording = rig.record(tmp_path, "--", *command)
    server = recording.thread("server")
    stacks = recording.stacks("--critical-path", "-t", server["tid"])
    assert stacks.time() == pytest.approx(server["wall_ns"] / 1e9, abs=1e-3)
    assert stacks.time("backend", "slow_query") >= 0.9 * stacks.time()
