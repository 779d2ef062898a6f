"""Each wait names what it was on."""

import functools
import os
import re
import tempfile
from pathlib import Path

import pytest

import rig


@functools.cache
def stacks_by_thread(path):
    return rig.Recording(path).stacks("--causes", "--by", "thread")


def objects_of(recording, thread):
    """Seconds by the object of the thread's own waits."""
    found = {}
    for stack, seconds in stacks_by_thread(recording.path).items():
        if not stack[1].startswith(f"{thread} ("):
            continue
        state = next((i for i, name in enumerate(stack) if name[1:-1] in rig.STATES), None)
        if state is not None and stack[state + 1].startswith("[on "):
            found[stack[state + 1][4:-1]] = found.get(stack[state + 1][4:-1], 0) + seconds
    return found


@pytest.fixture(scope="module")
def folder():
    """The build folder is on a disk, which /tmp may not be."""
    with tempfile.TemporaryDirectory(dir=rig.BUILD) as name:
        yield Path(name).resolve()


@pytest.fixture(scope="module")
def recording(tmp_path_factory, folder):
    command = (rig.workload("causes"), "objects", folder)
    hz = rig.DEFAULT_HZ if rig.IN_GUEST else 999
    return rig.record(tmp_path_factory.mktemp("objects"), "-F", hz, "--", *command)


@pytest.mark.core
def test_sockets_pipes_paths_and_locks(recording):
    told = dict(line.split() for line in recording.stdout.splitlines())
    peer = f"tcp 127.0.0.1:{told['port']}"
    expected = {
        **dict.fromkeys(("tcp-read", "tcp-poll", "tcp-select"), peer),
        "tcp-served": f"{peer} from 127.0.0.1",
        "tcp-accept": f"tcp listener 127.0.0.1:{told['listener']}",
        **dict.fromkeys(("unix-client", "unix-served"), "unix door"),
        "unix-accept": "unix listener door",
        "pipe": f"pipe {told['pipe']}",
        "open": "fifo",
        "mutex": "lock cache_mutex",
    }
    found = {name: objects_of(recording, name) for name in expected}
    assert {name: max(each, key=each.get) for name, each in found.items()} == expected
    assert recording.stacks("--causes").time("objects", "[on a child]", "[held up by child]") > 0.2


@pytest.mark.real_machine
def test_a_files_path_for_a_call_and_for_a_page_fault(recording, folder):
    stacks = recording.stacks("--causes")
    for function in ("write_through", "fault_in"):
        on_disk = stacks.under(function, "[uninterruptible]")
        assert on_disk.time(f"[on {folder}/data]") > on_disk.time() / 2


@pytest.mark.parametrize("hook", ["", "switch-out"])
def test_a_wait_that_never_ends_has_its_object(tmp_path, hook):
    path = tmp_path / "deep" / ("x" * 100) / "lock"
    path.parent.mkdir(parents=True)
    with rig.background("flock", path, "sh", "-c", "echo; sleep 600") as holder:
        rig.read_line(holder)
        with rig.background("flock", path, "true") as waiter:
            rig.wait_until(lambda: f" {waiter.pid} " in Path("/proc/locks").read_text())
            environment = os.environ | {"DWELL_HOOK": hook}
            recording = rig.record(tmp_path, "-d", 0.2, "-p", waiter.pid, env=environment)
    stacks = recording.stacks("--causes")
    assert stacks.under(f"[on lock {path}]", "[still waiting]") == stacks != {}


def test_clients_ports_make_no_objects(tmp_path):
    recording = rig.record(tmp_path, "-F", 999, "--", rig.workload("causes"), "clients", 100)
    served = [name for name in objects_of(recording, "server") if "listener" not in name]
    assert len(served) == 1
    assert re.fullmatch(r"tcp 127\.0\.0\.1:\d+ from 127\.0\.0\.1", served[0])


@pytest.mark.real_machine
def test_there_are_only_so_many_objects_of_a_kind(tmp_path):
    command = (rig.workload("causes"), "files", tmp_path, 1500)
    recording = rig.record(tmp_path, "-F", 4999, "--", *command)
    [(names,)] = recording.query("SELECT count(DISTINCT object) FROM cause WHERE kind = 1")
    found = objects_of(recording, "causes")
    assert found["other files"] > 0
    assert 1000 <= names < 1100
