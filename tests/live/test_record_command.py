"""`dwell record` and `dwell check` as programs: statuses, signals, files and errors."""

import json
import os
import re
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

import rig
from steering import (
    AS_NOBODY,
    NOBODY,
    SUDO,
    bpf_programs,
    family,
    finish,
    names,
    own_processes,
    recorder,
    tid_of,
)


def assert_one_line(result, status, *phrases):
    assert (result.returncode, result.stdout) == (status, "")
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


def has_ended(pid):
    try:
        return rig.process_state(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ("--bogus", 2, "unknown option --bogus"),
        ("-Z", 2, "unknown option -Z"),
        ("-d", 2, "-d needs a value"),
        ("-d soon", 2, "not 'soon'"),
        ("-d 0", 2, "not '0'"),
        ("-F 0", 2, "from 1 to"),
        ("-F 1000000", 2, "from 1 to"),
        ("-p x", 2, "not 'x'"),
        ("--buffer-size 3", 2, "1M to 1G"),
        ("--mode wrong", 2, "wrong"),
        ("--tasks --causes -- touch ran", 2, "can't go with --tasks"),
        ("-p 4194304 -- touch ran", 2, "one target"),
        ("-o p.unknown -- touch ran", 2, "p.unknown"),
        ("-p 4194304", 1, "there is no process 4194304"),
        ("-t 4194304", 1, "there is no thread 4194304"),
        ("--cgroup /etc", 1, "not a cgroup v2"),
        ("-o missing/p.dwell -- touch ran", 1, "can't write missing/p.dwell"),
        ("-o p.dwell -o missing/p.json -- touch ran", 1, "can't write missing/p.json"),
        ("-o /proc/p.dwell -- touch ran", 1, "can't write /proc/p.dwell"),
    ],
)
def test_a_mistake_gets_one_line_before_anything_happens(tmp_path, arguments, status, phrase):
    # Should an option be wrongly accepted, the whole system is only this namespace.
    command = (*rig.NAMESPACE, rig.DWELL, "record", *arguments.split())
    assert_one_line(rig.run(*command, cwd=tmp_path, check=False, timeout=60), status, phrase)
    assert list(tmp_path.iterdir()) == []


def test_a_thread_given_as_a_process(tmp_path):
    with family() as target:
        tid = tid_of(target.pid, "worker")
        result = rig.dwell("record", "-p", tid, cwd=tmp_path, check=False)
    assert_one_line(result, 1, f"-p {target.pid}", f"-t {tid}")


def test_without_root_recording_is_refused(public):
    dwell = (*AS_NOBODY, public / "dwell")
    assert_one_line(rig.run(*dwell, "record", "--", "true", cwd=public, check=False), 1, "sudo")
    check = rig.run(*dwell, "check", check=False)
    assert check.returncode == 1
    assert re.search(r"MISSING +privileges .*sudo", check.stdout)


@pytest.mark.parametrize(
    ("setting", "remedy"),
    [("ulimit -n 20", "ulimit -n"), ("ulimit -f 1", "ulimit -f"), ("export TMPDIR=none", "TMPDIR")],
)
def test_a_limit_is_named(tmp_path, setting, remedy):
    script = f'{setting}; exec "$DWELL" record -o p.json -- touch ran'
    assert_one_line(rig.in_namespace(script, cwd=tmp_path, check=False), 1, remedy)
    assert list(tmp_path.iterdir()) == []


def test_without_btf(tmp_path):
    script = 'mount -t tmpfs none /sys/kernel/btf; "$DWELL" record -- true'
    assert_one_line(rig.in_namespace(script, cwd=tmp_path, check=False), 1, "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.parametrize(
    ("call", "answer", "remedy"),
    [
        ("bpf", "EINVAL", "DWELL_DEBUG=1"),
        ("bpf", "ENOSYS", "CONFIG_BPF_SYSCALL"),
        ("bpf", "EPERM", "lift any lockdown"),
        ("perf_event_open", "EACCES", "the kernel refuses perf events; lift any"),
        ("capset", "EPERM", "allow capset"),
    ],
)
def test_a_kernel_that_is_old_or_locked_down(tmp_path, call, answer, remedy):
    strace = ("strace", "-f", "--seccomp-bpf", "-o", "/dev/null", "-e", f"trace={call}")
    dwell = (*strace, "-e", f"inject={call}:error={answer}", rig.DWELL)
    result = rig.run(*dwell, "record", "--", "touch", "ran", cwd=tmp_path, check=False)
    assert_one_line(result, 1, remedy)
    assert list(tmp_path.iterdir()) == []
    check = rig.run(*dwell, "check", check=False)
    assert check.returncode == 1
    assert re.search(f"MISSING .*{remedy}", check.stdout)


def test_check_names_the_hook_that_record_uses(tmp_path):
    hook = re.search(r"hook +([\w-]+)", rig.dwell("check").stdout)[1]
    recording = rig.record(tmp_path, "--", "true")
    query = "SELECT value FROM meta WHERE key = 'hook'"
    assert rig.run("sqlite3", recording.path, query).stdout.strip() == hook


def test_every_command_has_help_with_examples():
    commands = re.findall(r"^  (\w+)  ", rig.dwell("--help").stdout, re.MULTILINE)
    assert {"record", "report", "check"} <= set(commands)
    for command in commands:
        assert f"dwell {command}" in rig.dwell(command, "--help").stdout.partition("Examples:")[2]
    assert re.fullmatch(r"dwell \d+\.\d+\.\d+\n", rig.dwell("--version").stdout)


@pytest.mark.parametrize(("ending", "status"), [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_the_command_s_status_is_passed_on(tmp_path, ending, status):
    script = f"ulimit -c 0; echo out; sleep 0.1; {ending}"
    result = rig.dwell("record", "-q", "--", "sh", "-c", script, cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (status, "out\n", "")
    assert rig.Recording(tmp_path / "profile.dwell").thread("sleep")["wall_ns"] >= 0.1e9


@pytest.mark.parametrize(
    ("program", "status", "phrase"),
    [
        ("./missing", 127, "No such file"),
        ("/etc/passwd", 126, "Permission denied"),
        ("missing", 127, "full path"),
        ("1234", 127, "follows -p"),
        ("HOME=/tmp", 127, "put 'env' before it"),
    ],
)
def test_a_command_that_cannot_start_leaves_the_older_recording(tmp_path, program, status, phrase):
    (tmp_path / "profile.dwell").write_text("older")
    result = rig.dwell("record", program, cwd=tmp_path, check=False)
    assert_one_line(result, status, program, phrase)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("profile.dwell", "older")
    ]


def test_under_sudo_a_program_for_root_alone_is_explained(tmp_path):
    (tmp_path / "private").touch(0o700)
    result = rig.dwell("record", "--", "./private", cwd=tmp_path, env=SUDO, check=False)
    assert_one_line(result, 126, "--as-root")


def test_nothing_takes_the_place_of_a_closed_stream(tmp_path):
    rig.in_namespace('"$DWELL" record -d 0.1 -o p.json <&- >&- 2>&-', cwd=tmp_path)
    assert json.loads((tmp_path / "p.json").read_text())["duration_ns"] == 100_000_000
    result = rig.in_namespace('"$DWELL" record -qd 0.1 -f json >&-', cwd=tmp_path, check=False)
    assert_one_line(result, 1, "can't write to standard output")


def test_an_older_recording_is_kept(tmp_path):
    (tmp_path / "profile.dwell").write_text("older")
    rig.dwell("record", "--", "true", cwd=tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == [
        "profile.dwell",
        "profile.dwell.old",
    ]
    assert (tmp_path / "profile.dwell.old").read_text() == "older"


def test_a_mistyped_command_costs_no_recording(tmp_path):
    before = {"profile.dwell": "older", "profile.dwell.old": "oldest"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    assert rig.dwell("record", "--", "./missing", cwd=tmp_path, check=False).returncode == 127
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == before


def test_a_command_outlives_the_duration(tmp_path):
    script = "while ! [ -s p.json ]; do sleep 0.05; done; exit 3"
    arguments = ("-d", 0.2, "-o", "p.json", "--", "sh", "-c", script)
    assert rig.dwell("record", *arguments, cwd=tmp_path, check=False).returncode == 3
    assert json.loads((tmp_path / "p.json").read_text())["duration_ns"] == 200_000_000
    assert [file.name for file in tmp_path.iterdir()] == ["p.json"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_a_complete_profile(tmp_path, stop):
    path, exported = tmp_path / "p.dwell", tmp_path / "p.json"
    with family() as target, recorder(path, "-p", target.pid, "-o", exported) as dwell:
        time.sleep(0.3)
        recording = finish(dwell, path, stop)
        assert target.poll() is None
    report = json.loads(exported.read_text())
    assert report["duration_ns"] >= 0.3e9
    assert [thread["wall_ns"] for thread in report["threads"]] == [report["duration_ns"]] * 3
    assert recording.stacks().time("idle") == pytest.approx(report["duration_ns"] / 1e9, abs=1e-5)
    assert "warning" not in recording.stderr


def test_under_nohup_a_hangup_does_not_end_it(tmp_path):
    path = tmp_path / "p.dwell"
    with family() as target, recorder(path, "-p", target.pid, "-d", 1, prefix=["nohup"]) as dwell:
        assert finish(dwell, path, signal.SIGHUP).json()["duration_ns"] == 10**9


def test_a_signal_reaches_the_command(tmp_path):
    command = (rig.DWELL, "record", "-q", "--", rig.workload("family"))
    with rig.background(*command, cwd=tmp_path, stdin=subprocess.PIPE) as dwell:
        assert rig.read_line(dwell) == "ready"
        dwell.terminate()
        assert dwell.wait(rig.TIMEOUT) == 128 + signal.SIGTERM
    assert "worker" in names(rig.Recording(tmp_path / "profile.dwell"))


def test_after_sigkill_the_recording_opens_and_no_program_stays(tmp_path):
    path = tmp_path / "p.dwell"
    with family() as target, recorder(path, "-p", target.pid) as dwell:
        start = time.monotonic()
        programs = bpf_programs(dwell.pid)
        own = own_processes(dwell.pid).values()
        time.sleep(3.5)
        elapsed = time.monotonic() - start
        dwell.kill()
        rig.wait_until(lambda: all(map(has_ended, own)), "its children to end")
    recording = rig.Recording(path)
    duration = recording.json()["duration_ns"]
    assert duration / 1e9 >= elapsed - 2
    assert (
        recording.thread("idler")["sleep_ns"] == recording.thread("worker")["wall_ns"] == duration
    )
    assert recording.stacks().time("idle", "[sleep]") == pytest.approx(duration / 1e9, abs=1e-5)

    def is_loaded(program):
        return (
            rig.run("/usr/sbin/bpftool", "prog", "show", "id", program, check=False).returncode == 0
        )

    assert len(programs) >= 5
    rig.wait_until(lambda: not any(map(is_loaded, programs)), "the programs to go")


@pytest.mark.parametrize(("options", "user"), [((), NOBODY), (("--as-root",), 0)])
def test_under_sudo_the_command_and_the_files_are_the_user_s(tmp_path, options, user):
    outputs = ("-o", "p.dwell", "-o", "copy.dwell", "-o", "p.pstats")
    result = rig.dwell("record", *options, *outputs, "--", "id", "-u", cwd=tmp_path, env=SUDO)
    assert int(result.stdout) == user
    found = {file.name: file.stat() for file in tmp_path.iterdir()}
    assert {
        name: (status.st_uid, status.st_gid) for name, status in found.items()
    } == dict.fromkeys(outputs[1::2], (NOBODY, NOBODY))
    assert [stat.S_IMODE(found[name].st_mode) for name in ("p.dwell", "copy.dwell")] == [0o600] * 2


@pytest.mark.parametrize("name", ["p.dwell", "p.collapsed"])
def test_a_pipe_is_written_to_and_never_replaced(tmp_path, name):
    pipe, received = tmp_path / name, tmp_path / f"received-{name}"
    os.mkfifo(pipe)
    with received.open("wb") as sink, rig.background("cat", pipe, stdout=sink) as reader:
        rig.dwell("record", "-o", pipe, "--", "sleep", 0.1)
        assert reader.wait(rig.TIMEOUT) == 0
    assert pipe.is_fifo()
    if name == "p.dwell":
        assert rig.Recording(received).stacks().under("hrtimer_nanosleep_[k]", "[sleep]")
    else:
        assert rig.Stacks.from_collapsed(received.read_text()).under(
            "hrtimer_nanosleep_[k]", "[sleep]"
        )


def test_a_device_is_written_to_and_never_replaced(tmp_path):
    os.mknod(tmp_path / "null", stat.S_IFCHR | 0o600, os.makedev(1, 3))
    outputs = ("-f", "json", "-o", "null", "-o", "/dev/stdout")
    result = rig.dwell("record", *outputs, "--", "true", cwd=tmp_path)
    assert json.loads(result.stdout)["version"] == 1
    assert (tmp_path / "null").is_char_device()


def test_a_closed_pipe_is_quiet_and_spares_the_recording(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ("-q", "-o", "p.dwell", "-f", "json", "-o", "-", "--", "sleep", 0.1)
    with os.fdopen(writer, "w") as pipe:
        assert rig.dwell("record", *arguments, cwd=tmp_path, stdout=pipe).stderr == ""
    assert rig.Recording(tmp_path / "p.dwell").thread("sleep")["wall_ns"] >= 0.1e9


def test_an_export_that_is_killed_leaves_the_older_file(tmp_path):
    older = tmp_path / "p.json"
    older.write_text("older")
    with family() as target, recorder(older, "-p", target.pid) as dwell:
        assert older.read_text() == "older"
        dwell.kill()
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(older, "older")]


@pytest.mark.parametrize("plant", [Path.symlink_to, Path.hardlink_to])
def test_links_beside_a_recording_are_not_written_through(tmp_path, plant):
    victim = tmp_path / "victim"
    victim.write_text("precious")
    for ending in ("-wal", "-shm", "-journal", ".old", ".old-wal", ".partial", ".pending"):
        plant(tmp_path / f"p.dwell{ending}", victim)
    for name in ("p.dwell", "p.json"):
        (tmp_path / name).hardlink_to(victim)
    rig.dwell("record", "-o", "p.dwell", "-o", "p.json", "--", "true", cwd=tmp_path, env=SUDO)
    assert (victim.read_text(), victim.stat().st_uid) == ("precious", 0)
    assert "true" in names(rig.Recording(tmp_path / "p.dwell"))


@pytest.mark.parametrize("output", ["p.dwell", "p.json", "folder/victim.json"])
def test_another_user_s_link_is_not_followed(tmp_path, output):
    victim = tmp_path / "safe/victim.json"
    victim.parent.mkdir()
    victim.write_text("precious")
    link = tmp_path / output.split("/")[0]
    link.symlink_to(victim.parent if "/" in output else victim)
    os.lchown(link, NOBODY, NOBODY)
    result = rig.dwell("record", "-o", output, "--", "true", cwd=tmp_path, check=False)
    assert_one_line(result, 1, "a link that another user made")
    assert victim.read_text() == "precious"


def test_one_s_own_link_is_followed(tmp_path):
    (tmp_path / "link.json").symlink_to("real.json")
    rig.dwell("record", "-o", "link.json", "--", "true", cwd=tmp_path)
    assert (tmp_path / "link.json").is_symlink()
    assert json.loads((tmp_path / "real.json").read_text())["version"] == 1


def test_a_file_that_is_no_sound_recording_is_named_for_what_it_is(tmp_path):
    whole = rig.record(tmp_path, "--", "sleep", 0.1).path.read_bytes()
    version_at = 60  # in SQLite's header
    newer = whole[:version_at] + (2).to_bytes(4, "big") + whole[version_at + 4 :]
    path = tmp_path / "p.dwell"
    for content, cause in (
        (b"", "is empty"),
        (whole[:50], "cut short"),
        (whole[:100] + bytes(len(whole) - 100), "damaged"),
        (newer, "newer version"),
        (rig.DWELL.read_bytes()[:8192], "not a dwell recording"),
    ):
        path.write_bytes(content)
        assert_one_line(rig.dwell("report", path, check=False), 1, str(path), cause)
