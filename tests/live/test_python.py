"""Python stacks on Debian's python3, which is stripped and has the interpreter linked in."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import rig
from steering import finish, recorder

pytest.register_assert_rewrite("python_rows")

import python_rows as rows  # noqa: E402 - only after pytest knows to rewrite its assertions

PYTHON = Path("/usr/bin/python3")
BPFTOOL = "/usr/sbin/bpftool"


class TestDebian(rows.Rows):
    @pytest.fixture(scope="class")
    def python(self):
        return PYTHON


@pytest.mark.core
@pytest.mark.parametrize("hook", ["", "switch-out"])
def test_each_program_that_takes_stacks_reads_python(tmp_path, hook):
    """Those are the timer's, a scheduler hook, and the sweep."""
    environment = {**os.environ, "DWELL_HOOK": hook, "DWELL_NO_RUNTIMES": ""}
    with rig.background(PYTHON, rows.CASES, "never_rests") as process:
        assert rig.read_line(process) == "ready"
        recording = rig.record(tmp_path, "-p", process.pid, "-d", "1", env=environment)
    stacks, duration = recording.stacks("--no-kernel"), recording.json()["duration_ns"] / 1e9
    assert rows.under(stacks, "_bootstrap", "sleep_forever").time() > 0.99 * duration
    working = stacks.under("_start")
    assert rows.under(working, "main", "never_rests").time() > 0.95 * working.time()
    assert rows.under(working, "never_rests", "nap", "[sleep]")
    assert rows.under(recording.stacks("--mode", "cpu"), "never_rests", "burn", "spin_until")


@pytest.mark.parametrize("host", ["host_shared", "host_static"])
def test_embedded_in_a_program_of_another_name(tmp_path, host):
    script = "import host, python_cases as cases\ndef outer(): host.call(cases.paths)\nouter()"
    script += "\ncases.print_times()"
    environment = {**os.environ, "PYTHONPATH": str(rows.CASES.parent), "PYTHONHOME": "/usr"}
    command = (rig.workload(host), "-c", script)
    recording = rig.record(tmp_path, "-F", rows.HZ, "--", *command, env=environment)
    found = rows.under(recording.stacks("--no-kernel"), "paths", "nap")
    rows.assert_waited(found, sum(recording.measured.values()))
    for stack in found:
        frames = [frame.split(" ")[0] for frame in stack[stack.index("main") :]]
        wanted = ["main", "host_runs_python", "<module>", "outer"]
        wanted += ["host.call", "host_calls_back", "paths"]
        assert frames[: len(wanted)] == wanted


def test_virtual_environment(tmp_path):
    rig.run(PYTHON, "-m", "venv", "--copies", "--without-pip", tmp_path / "venv")
    rows.assert_four_paths(rows.record_cases(tmp_path, tmp_path / "venv/bin/python", "paths"))


def test_container_with_its_own_file_at_a_path(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    shutil.copy("/bin/true", folder / "app")
    script = 'mount -t tmpfs none "$0"; cp "$1" "$0/app"; "$0/app" "$2" paths; true'
    command = (*rig.NAMESPACE, "sh", "-ec", script, folder, PYTHON, rows.CASES)
    rows.assert_four_paths(rig.record(tmp_path, "-F", rows.HZ, "--", *command))


def test_whole_system_finds_old_and_new_processes(tmp_path):
    script = f"""
        mkfifo ready
        {PYTHON} {rows.CASES} never_wakes >ready &
        read -r <ready
        "$DWELL" record -F {rows.HZ} -o system.dwell &
        until [ -s system.dwell ] && "$DWELL" report system.dwell -f collapsed 2>/dev/null |
            grep -q sleep_forever; do sleep 0.1; done
        {PYTHON} {rows.CASES} paths
        kill -TERM $!
        wait $!
    """
    result = rig.in_namespace(script, cwd=tmp_path)
    rows.assert_four_paths(rig.Recording(tmp_path / "system.dwell", result.stdout))


def test_one_thread_as_the_target(tmp_path):
    with rig.background(PYTHON, rows.CASES, "never_wakes") as process:
        assert rig.read_line(process) == "ready"
        (tid,) = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
        stacks = rig.record(tmp_path, "-t", tid, "-d", "200ms").stacks()
    assert rows.under(stacks, "sleep_forever").time() == stacks.time() > 0.19


def test_a_waker_has_python_frames(tmp_path):
    recording = rig.record(tmp_path, "--wakers", "--", PYTHON, rows.CASES, "reads")
    woken = (rows.function("reader"), re.compile(r"^\[woken by"), rows.function("writer"))
    assert recording.stacks("--wakers").time(*woken) > 0.08


@pytest.mark.real_machine
def test_a_flood_of_code_objects_takes_bounded_memory(tmp_path):
    path = tmp_path / "profile.dwell"
    cases = (PYTHON, rows.CASES, "waits_for_a_line", "floods", "waits_for_a_line")
    with rig.background(*cases, stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"
        with recorder(path, "-p", process.pid, "-F", 4999, "--buffer-size", "1M") as dwell:
            os.write(process.stdin.fileno(), b"\n")
            assert rig.read_line(process) == "ready"
            status = Path(f"/proc/{dwell.pid}/status").read_text()
            recording = finish(dwell, path)
    assert int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) < 128 << 10
    stacks = recording.stacks()
    assert rows.under(stacks, "floods", "pause")
    assert rows.under(stacks, "floods", "[unnamed Python frame]")
    assert rows.losses(recording)["python_unnamed"] > 0


def pids_read_as_python(dwell):
    # Other descriptors come and go meanwhile.
    facts = rig.run("grep", "-rhs", "map_id", f"/proc/{dwell.pid}/fdinfo", check=False).stdout
    for number in re.findall(r"^map_id:\s+(\d+)", facts, re.MULTILINE):
        if "walked_proc" in rig.run(BPFTOOL, "map", "show", "id", number).stdout:
            entries = json.loads(rig.run(BPFTOOL, "--json", "map", "dump", "id", number).stdout)
            return {entry["formatted"]["key"] for entry in entries}
    raise AssertionError("dwell has no map of Python's processes")


def test_ended_processes_are_forgotten(tmp_path):
    cases = ("waits_for_a_line", "children", "waits_for_a_line")
    with rig.background(PYTHON, rows.CASES, *cases, stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"
        with recorder(tmp_path / "profile.dwell", "-p", process.pid) as dwell:
            os.write(process.stdin.fileno(), b"\n")
            while rig.read_line(process) != "ready":
                pass
            rig.wait_until(lambda: pids_read_as_python(dwell) == {process.pid})


def test_unknown_version_gives_native_stacks_and_one_warning(tmp_path):
    symbols = rig.run("nm", "-D", PYTHON).stdout
    address = int(re.search(r"^(\w+) . Py_Version$", symbols, re.MULTILINE)[1], 16)
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", rig.run("readelf", "-lW", PYTHON).stdout)
    future = bytearray(PYTHON.read_bytes())
    for offset, start, size in ([int(word, 16) for word in row] for row in segments):
        if start <= address < start + size:
            future[offset + address - start + 2] = 99
    program = tmp_path / "python3"
    program.write_bytes(future)
    program.chmod(0o755)

    twice = '"$0" "$1" paths; "$0" "$1" names'
    recording = rig.record(tmp_path, "-q", "--", "sh", "-c", twice, program, rows.CASES)
    assert recording.stderr.count("is Python 3.99") == 1
    stacks = recording.stacks()
    assert stacks.time("_start", "_PyEval_EvalFrameDefault", "[sleep]") > 0.5
    assert not stacks.under(rows.PYTHON_FRAME)


@pytest.mark.real_machine
def test_cpythons_own_tests_are_read_whole(tmp_path):
    tests = ("test_generators", "test_coroutines", "test_class", "test_grammar", "test_dataclasses")
    command = (PYTHON, "-m", "test", *tests)
    options = {"cwd": tmp_path, "stdout": subprocess.DEVNULL}
    recording = rig.record(tmp_path, "-F", 4999, "--", *command, **options)
    stacks = recording.stacks()
    assert recording.json()["samples"]["total"] > 3000
    assert rows.under(stacks, "_callTestMethod").time() > 0.2 * stacks.time()
    assert rows.faulty_share(recording) < 0.001
