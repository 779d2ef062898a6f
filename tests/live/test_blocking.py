"""No target can block the recorder, by its memory's lock or by a file server that has hung."""

import os
import time
from pathlib import Path

import pytest

import rig
from file_server import served
from steering import family, finish, recorder, tid_of


def wedge(server, process):
    server.hung = True
    os.write(process.stdin.fileno(), b"\n")

    def is_waiting_for_the_page():
        stack = Path(f"/proc/{tid_of(process.pid, 'writer')}/stack").read_text()
        return "invalidate_inode_pages2" in stack

    rig.wait_until(is_waiting_for_the_page, "the writer to block")


def assert_whole(recording, bystander):
    """The bystander has all its time and its stacks."""
    duration = recording.json()["duration_ns"] / 1e9
    assert recording.stacks("-p", bystander.pid).time("idle") == pytest.approx(duration, abs=1e-5)


def gave_up(recording):
    return recording.query("SELECT count FROM loss WHERE name = 'blocked'") != []


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_process_whose_memory_is_locked(tmp_path, when):
    path = tmp_path / "profile.dwell"
    command = f"{rig.workload('wedge')} $FILE"
    with served(tmp_path / "mount", bytes(4096), command) as (server, stuck), family() as bystander:
        if when == "before":
            wedge(server, stuck)
        with recorder(path, "-p", f"{stuck.pid},{bystander.pid}") as dwell:
            if when == "during":
                wedge(server, stuck)
            time.sleep(0.3)
            recording = finish(dwell, path)
    assert_whole(recording, bystander)
    assert gave_up(recording)
    writer = recording.stacks("--comm", "^writer$")
    assert writer.time("[truncated]", "[uninterruptible]") >= 0.3


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_program_on_a_server_that_has_hung(tmp_path, when):
    path = tmp_path / "profile.dwell"
    program = rig.workload("family").read_bytes()
    with served(tmp_path / "mount", program, "$FILE") as (server, stuck), family() as bystander:
        server.hung = when == "before"
        with recorder(path, "-p", f"{stuck.pid},{bystander.pid}") as dwell:
            server.hung = True
            time.sleep(0.3)
            recording = finish(dwell, path)
    assert_whole(recording, bystander)
    assert when == "during" or gave_up(recording)
    assert recording.stacks("-p", stuck.pid).time("pause") >= 0.3
