"""A finished recording is whole, on the disk, and the run's own."""

import contextlib
import re
import shutil
import sqlite3
import subprocess
import time

import pytest

import monitoring
import rig
import steering

BUSY = "another dwell is recording into it"


@pytest.fixture(scope="module")
def target():
    with rig.background("sleep", "infinity") as process:
        yield process.pid


@contextlib.contextmanager
def sql_reader(path, statements):
    """A connection that stays open while dwell commits again."""
    rig.wait_until(lambda: rig.dwell("report", path, check=False).returncode == 0)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as reader:
        for statement in statements:
            reader.execute(statement).fetchall()
        time.sleep(1.2)
        yield reader


def assert_whole_alone(path, folder):
    copy = rig.Recording(shutil.copy(path, folder / "alone.dwell"))
    assert copy.query("PRAGMA integrity_check") == [("ok",)]
    assert copy.meta("finished") == 1
    assert copy.thread("sleep")["wall_ns"] == copy.meta("duration_ns") > 1.2e9
    assert not list(path.parent.glob(f"{path.name}-*"))


IN_A_TRANSACTION = ("BEGIN", "SELECT * FROM meta")


@pytest.mark.parametrize("statements", [IN_A_TRANSACTION, ("SELECT * FROM meta",)])
def test_a_file_that_is_being_read_ends_whole(tmp_path, target, statements):
    path, copy = tmp_path / "p.dwell", tmp_path / "copy.dwell"
    with (
        steering.recorder(path, "-p", target, "-o", copy) as dwell,
        sql_reader(path, statements) as reader,
    ):
        steering.finish(dwell, path)
        assert {file.name for file in tmp_path.iterdir()} == {path.name, copy.name}
        assert_whole_alone(copy, tmp_path)
        assert_whole_alone(path, tmp_path)
        assert reader.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert_whole_alone(path, tmp_path)


def test_a_monitor_s_file_that_is_being_read_ends_whole_and_stays_its_own(tmp_path, target):
    folder = tmp_path / "history"
    with (
        monitoring.monitor(folder, "-p", target) as monitor,
        sql_reader(monitor.files()[0], IN_A_TRANSACTION),
    ):
        assert "warning" not in monitor.stop()
        (path,) = folder.iterdir()
        assert_whole_alone(path, tmp_path)
    assert "no monitor wrote" not in rig.dwell("monitor", "--dir", folder, "--", "true").stderr


def test_it_says_so_if_the_file_can_t_be_made_whole(tmp_path, target):
    # The disk has no room for a copy of the file.
    script = 'mount -t tmpfs -o nr_inodes=4 small "$0" && exec "$@"'
    prefix = ("unshare", "--mount", "sh", "-c", script, tmp_path)
    path = tmp_path / "p.dwell"
    with steering.recorder(path, "-p", target, prefix=prefix) as dwell:
        shell = ("nsenter", "--mount", "--target", dwell.pid, "sqlite3", path)
        with rig.background(*shell, stdin=subprocess.PIPE) as reader:
            print("BEGIN; SELECT count(*) FROM meta;", file=reader.stdin, flush=True)
            rig.read_line(reader)
            dwell.terminate()
            assert "whole only with its -wal" in dwell.communicate(timeout=rig.TIMEOUT)[0]
    assert dwell.returncode == 1


def synced(log, *arguments):
    """The paths that dwell synced after its last write to each."""
    calls = "trace=fsync,fdatasync,pwrite64,write"
    rig.run("strace", "-f", "--seccomp-bpf", "-y", "-e", calls, "-o", log, rig.DWELL, *arguments)
    last = {path: call for call, path in re.findall(r" (\w+)\(\d+<([^>]*)>", log.read_text())}
    return {path for path, call in last.items() if "sync" in call}


def test_a_recording_is_synced(tmp_path):
    path = tmp_path / "p.dwell"
    assert synced(tmp_path / "log", "record", "-o", path, "--", "true") == {
        str(path),
        str(tmp_path),
    }


def test_each_of_a_monitor_s_files_is_synced(tmp_path):
    folder = tmp_path / "history"
    options = ("--dir", folder, "--rotate", "1s", "--", "sleep", 1.5)
    paths = synced(tmp_path / "log", "monitor", *options)
    assert paths == {str(path) for path in (folder, *folder.iterdir())}


def test_a_recording_that_is_being_written_is_never_replaced(tmp_path, target):
    path = tmp_path / "profile.dwell"
    path.write_text("older")
    with steering.recorder(path, "-p", target) as first:
        for arguments in (
            ("record", "--", "touch", "ran"),
            ("record", "-o", "own.dwell", "-o", path, "--", "touch", "ran"),
        ):
            result = rig.dwell(*arguments, cwd=tmp_path, check=False)
            assert result.returncode == 1
            assert BUSY in result.stderr
        assert steering.names(steering.finish(first, path)) == {"sleep"}
    assert {file.name for file in tmp_path.glob("[!t]*")} == {path.name, f"{path.name}.old"}
    assert (tmp_path / "profile.dwell.old").read_text() == "older"


def test_of_runs_that_start_together_one_records(tmp_path, target):
    (tmp_path / "profile.dwell").write_text("older")
    command = (rig.DWELL, "record", "-p", target)
    with contextlib.ExitStack() as stack:
        runs = [
            stack.enter_context(rig.background(*command, cwd=tmp_path, stderr=subprocess.STDOUT))
            for _ in range(3)
        ]
        (winner,) = [run for run in runs if BUSY not in rig.read_line(run)]
        assert steering.finish(winner, tmp_path / "profile.dwell").meta("finished")
    assert (tmp_path / "profile.dwell.old").read_text() == "older"


def test_the_name_is_free_once_the_outputs_are_written(tmp_path):
    command = (rig.DWELL, "record", "-d", 0.1, "-o", tmp_path / "p.dwell", "--", "sleep", 600)
    with rig.background(*command, stderr=subprocess.STDOUT) as first:
        rig.wait_until(lambda: "waiting for sleep" in rig.read_line(first))
        rig.dwell("record", "-o", "p.dwell", "-o", "./p.dwell", "--", "true", cwd=tmp_path)
    assert steering.names(rig.Recording(tmp_path / "p.dwell")) == {"true"}


@pytest.mark.parametrize("moved", [True, False], ids=["moved", "deleted"])
def test_a_run_never_reports_the_file_that_took_its_name(tmp_path, target, moved):
    path, saved, export = tmp_path / "p.dwell", tmp_path / "saved.dwell", tmp_path / "p.collapsed"
    with steering.recorder(path, "-p", target, "-o", export) as first:
        path.rename(saved) if moved else path.unlink()
        rig.dwell("record", "-o", path, "--", "true")
        first.terminate()
        said = first.communicate(timeout=rig.TIMEOUT)[0]
    assert steering.names(rig.Recording(path)) == {"true"}
    if moved:
        assert first.returncode == 0
        assert f"wrote {saved}" in said
        assert {stack[0] for stack in rig.Stacks.from_collapsed(export.read_text())} == {"sleep"}
        assert rig.Recording(saved).meta("finished")
    else:
        assert first.returncode == 1
        assert "was deleted while it was being written" in said
        assert not export.exists()


def test_a_copy_is_not_read_with_the_log_of_a_killed_run(tmp_path, target):
    path = tmp_path / "p.dwell"
    with steering.recorder(path, "-p", target) as killed, sql_reader(path, IN_A_TRANSACTION):
        killed.kill()
        killed.wait()
        rig.dwell("record", "-o", tmp_path / "own.dwell", "-o", path, "--", "true")
        assert steering.names(rig.Recording(path)) == {"true"}
