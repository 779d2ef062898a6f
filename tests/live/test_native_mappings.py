"""A sample is named from what its process had mapped at that moment, wherever that file was."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import rig

NATIVE = rig.BUILD / "native"
PLACES = NATIVE / "places-bfd"
HZ = 999
HERE = ("_start", "main", "spin_here")
ELSEWHERE = ("_start", "main", "spin_elsewhere")


def on_cpu(recording):
    """Without the labels that tell apart namesakes, such as each program's `_start`."""
    stacks = rig.Stacks()
    for stack, time in recording.stacks("--mode", "cpu", "--no-kernel").items():
        stacks.add([frame.split(" (")[0] for frame in stack], time)
    return stacks


def assert_spun(recording, *stacks):
    """Each stack has the time that the workload measured in its last frame."""
    for frames in stacks:
        rig.assert_sampled(
            on_cpu(recording).time(*frames),
            recording.measured[frames[-1]],
            HZ,
            stolen=recording.stolen,
        )


def record_when_told(folder, process):
    """Attaches to `places told` or `places leader`, lets it spin, and records until it ends."""
    path = folder / "attached.dwell"
    command = (rig.DWELL, "record", "-F", HZ, "-o", path, "-p", process.pid)
    with rig.background(*command, stderr=subprocess.PIPE) as dwell:
        rig.wait_until(lambda: has_samples(path) or dwell.poll() is not None, "dwell to attach")
        process.stdin.close()
        process.wait(rig.TIMEOUT)
        dwell.send_signal(signal.SIGINT)
        _, errors = dwell.communicate(timeout=rig.TIMEOUT)
    assert dwell.returncode == 0, errors
    return rig.Recording(path, process.stdout.read(), stolen=dwell.stolen())


def has_samples(path):
    files = [file for file in path.parent.iterdir() if path.name in file.name]
    return any(
        "places" in rig.dwell("report", file, "-f", "json", check=False).stdout for file in files
    )


def test_hundreds_of_short_lived_children(tmp_path):
    script = f"for i in $(seq 100); do {PLACES} plain 20 & {PLACES} plain 20; wait; done"
    recording = rig.record(tmp_path, "-F", HZ, "--", "sh", "-c", script)
    assert_spun(recording, HERE)
    samples = recording.json()["samples"]
    assert samples["complete"] >= 0.995 * samples["total"], recording.stacks().under("[truncated]")


def test_each_image_of_an_exec_has_its_own_names(tmp_path):
    first, second = NATIVE / "places-static", NATIVE / "places-static-other"
    command = (first, "exec", 200, second, "plain", 400)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command)
    assert_spun(recording, ("then_exec", "spin_here"), ELSEWHERE)
    assert not on_cpu(recording).under("then_exec", "spin_elsewhere")


def test_a_pid_that_is_used_again(tmp_path):
    # clone3() can choose the pid, and in a namespace nothing else competes for it.
    script = f"""if True:
        import ctypes, os, signal
        pid = ctypes.c_int(500)
        arguments = (ctypes.c_uint64 * 11)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0,
                                           ctypes.addressof(pid), 1, 0)
        for name, ms in (("static", "200"), ("static-other", "400")):
            if ctypes.PyDLL(None).syscall(435, arguments, 88) == 0:
                os.execv("{NATIVE}/places-" + name, [name, "plain", ms])
            assert os.wait() == (500, 0)"""
    command = ("/usr/bin/python3", "-c", script)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command, prefix=rig.NAMESPACE)
    assert_spun(recording, HERE, ELSEWHERE)


def test_libraries_loaded_at_one_address_in_turn(tmp_path):
    plugins = [NATIVE / "plugin-one.so", NATIVE / "plugin-two.so"] * 10
    recording = rig.record(tmp_path, "-F", HZ, "--", PLACES, "plugins", 20, *plugins)
    assert len({line for line in recording.stdout.split("\n") if line.startswith("at ")}) == 1
    for name in ("spin_one", "spin_two"):
        assert_spun(recording, ("_start", "in_plugins", "run", name))


@pytest.mark.parametrize(("running", "other"), [("bfd", "other"), ("no-id", "other-no-id")])
@pytest.mark.parametrize("replaced", [False, True])
def test_deleted_or_replaced_executable(tmp_path, running, other, replaced):
    program = Path(shutil.copy(NATIVE / f"places-{running}", tmp_path / "places"))
    with rig.background(program, "told", 200, stdin=subprocess.PIPE) as process:
        rig.read_line(process)
        program.unlink()
        if replaced:
            shutil.copy(NATIVE / f"places-{other}", program)
        assert_spun(record_when_told(tmp_path, process), HERE)


def test_program_overwritten_between_runs(tmp_path):
    """As soon as dwell has taken its copy, which on a busy machine may be after the first run."""
    script = f"""
        cp {NATIVE}/places-no-id places; ./places plain 200
        until ls -l /proc/$PPID/fd | grep -q memfd:binary; do sleep 0.01; done
        cp {NATIVE}/places-other-no-id places; ./places plain 400"""
    recording = rig.record(tmp_path, "-F", HZ, "--", "sh", "-ec", script, cwd=tmp_path)
    assert_spun(recording, HERE, ELSEWHERE)


def test_leader_that_exited_before_the_recording(tmp_path):
    with rig.background(PLACES, "leader", 200, stdin=subprocess.PIPE) as process:
        rig.read_line(process)
        rig.wait_until(lambda: rig.process_state(process.pid) == "Z", "the leader's exit")
        recording = record_when_told(tmp_path, process)
    assert_spun(recording, ("after_leader", "spin_here"))
    assert not on_cpu(recording).under("after_leader", "spin_here").under("[truncated]")


@pytest.mark.parametrize(("host", "inside"), [("bfd", "other"), ("no-id", "other-no-id")])
def test_ended_container_with_another_file_at_a_host_path(tmp_path, host, inside):
    for folder in ("app", "layers"):
        (tmp_path / folder).mkdir()
    shutil.copy(NATIVE / f"places-{host}", tmp_path / "app/places")
    container = f"""
        mount -t tmpfs none layers; mkdir layers/lower layers/upper layers/work
        cp {NATIVE}/places-{inside} layers/lower/places
        mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work none app
        app/places plain 400"""
    script = 'unshare --mount sh -ec "$0"; app/places plain 200'
    command = ("sh", "-ec", script, container)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command, cwd=tmp_path)
    assert_spun(recording, ELSEWHERE, HERE)


def test_chroot(tmp_path):
    root = tmp_path / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(NATIVE / "places-static", root / "bin/sh")
    command = (shutil.which("chroot", path="/usr/sbin:/usr/bin"), root, "/bin/sh", "plain", 200)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command)
    assert_spun(recording, HERE)


def test_a_process_that_is_gone_has_its_cgroup(tmp_path):
    (process,) = rig.record(tmp_path, "--", PLACES, "plain", 20).json()["processes"]
    assert f"0::{process['cgroup']}" in Path("/proc/self/cgroup").read_text().split("\n")


def test_ended_programs_are_let_go_while_recording(tmp_path):
    (tmp_path / "programs").mkdir()
    for number in range(20):
        shutil.copy(PLACES, tmp_path / f"programs/{number}")
    script = 'for name in programs/*; do "$name" generated 30; done; echo ended; read -r _'
    path = tmp_path / "churn.dwell"
    command = (rig.DWELL, "record", "-q", "-o", path, "--", "sh", "-c", script)
    with rig.background(*command, cwd=tmp_path, stdin=subprocess.PIPE) as dwell:

        def held():
            """The programs, and the folder of their perf maps."""
            listing = rig.run("ls", "-l", f"/proc/{dwell.pid}/fd", check=False).stdout
            return set(re.findall(r"(/programs/|-> /tmp$)", listing, re.MULTILINE))

        rig.wait_until(lambda: len(held()) == 2, "dwell to open both")
        rig.read_line(dwell)
        rig.wait_until(lambda: not held(), "dwell to close them")
        dwell.communicate("\n", rig.TIMEOUT)
    assert on_cpu(rig.Recording(path)).time("_start", "[JIT code]", "spin_here") > 0
