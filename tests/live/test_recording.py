"""The recording's format: its manual, a file of each version, and one that is still growing."""

import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
from pathlib import Path

import pytest

import rig
import synthetic
import truth

# Never remake it: users keep files like it. A Python program computed, slept and ran `sleep`,
# while a second thread waited for a lock. It was recorded with --wakers.
VERSION_1 = rig.TESTS / "recordings/version-1.dwell"
# Seconds, by the program's own clock.
MEASURED = {"nap": 0.508181029, "child": 0.307741360, "wait_for_lock": 4.592167321}
LEDGER = {
    "cpu_ns": 413_458_933,
    "runqueue_ns": 3_832_694_648,
    "sleep_ns": 5_707_364_696,
    "uninterruptible_ns": 284_565,
    "switches": 353,
}
SAMPLES, SAMPLED_NS = 219, 10_022_054_154


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


@pytest.fixture
def old(tmp_path):
    return rig.Recording(Path(shutil.copy(VERSION_1, tmp_path)))


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return rig.record(tmp_path_factory.mktemp("new"), "--", "true")


@pytest.mark.portable
def test_version_1_opens_whole(old):
    report = old.json()
    assert report["quality"]["warnings"] == []
    assert {key: report[key] for key in LEDGER} == LEDGER
    assert report["samples"] == {"total": SAMPLES, "complete": SAMPLES, "truncated": 0, "lost": 0}
    assert report["sampled"]["wall_ns"] == SAMPLED_NS
    assert [process["name"] for process in report["processes"]] == ["python3", "python3", "sleep"]

    stacks = old.stacks("--wakers")
    assert stacks.time() == pytest.approx(SAMPLED_NS / 1e9, abs=1e-6)
    for name, seconds in MEASURED.items():
        assert stacks.time(re.compile(rf"^{name} \(/opt/app\.py:")) == truth.long_wait(seconds)
    woken = ("wait_for_lock (/opt/app.py:8)", "futex_wait_[k]", "[sleep]", "[woken by python3]")
    assert stacks.time(*woken) == truth.long_wait(MEASURED["wait_for_lock"])


def test_a_report_is_the_same_each_time(old):
    assert len({old.report("-f", "json", "--limit", 0) for _ in range(12)}) == 1


def test_a_recording_from_arm64_opens(tmp_path):
    """It is of tests/portable/paths.py, at 49 Hz. The times are by that program's own clock."""
    recording = rig.Recording(Path(shutil.copy(rig.TESTS / "recordings/arm64.dwell", tmp_path)))
    stacks = recording.stacks()
    nap = ("nap (/srv/app.py:16)", "time.sleep", "__arm64_sys_clock_nanosleep_[k]", "[sleep]")
    assert stacks.time(*nap) == truth.long_wait(0.306427536)
    rig.assert_sampled(stacks.time("compute (/srv/app.py:11)"), 1.000230528, 49)


def test_what_a_later_version_adds_is_ignored(old):
    before = old.json(), old.stacks("--wakers", "--lines")
    with contextlib.closing(sqlite3.connect(old.path)) as db:
        db.executescript("""
            CREATE TABLE counter (name TEXT);
            CREATE INDEX by_time ON sample (time_ns);
            ALTER TABLE sample ADD COLUMN cpu INTEGER DEFAULT 1;
            INSERT INTO meta VALUES ('offset_ns', -1), ('load', 0.5), ('container', 'web');
            UPDATE sample SET flags = flags | 1024;
            UPDATE function SET flags = flags | 1024;
        """)
    assert (old.json(), old.stacks("--wakers", "--lines")) == before


def test_the_manuals_queries_work(old):
    threads, functions, path = (
        rig.run("sqlite3", "-readonly", old.path, sql).stdout.splitlines()
        for sql in synthetic.QUERIES
    )
    assert threads[0].startswith("6|python3|0.411")
    assert sum(float(row.split("|")[2]) for row in threads) == pytest.approx(LEDGER["cpu_ns"] / 1e9)
    assert functions[0].startswith("compute|0.39")
    assert path.index("futex_wait") < path.index("wait_for_lock") < path.index("Thread.run")


def schema(path):
    """Each column with its table, type and part in the key, and the marks of the file's format."""
    columns = """SELECT t.name, c.name, c.type, c.pk
        FROM sqlite_schema AS t, pragma_table_info(t.name) AS c"""
    marks = "SELECT * FROM pragma_application_id, pragma_user_version"
    return {*query(path, columns), *query(path, marks)}


def test_the_format_only_gains_tables_and_columns(new, old):
    assert schema(new.path) >= schema(old.path)


def test_the_recorder_writes_what_the_manual_describes(new, tmp_path):
    assert schema(new.path) == schema(synthetic.Builder(tmp_path / "a").path)
    manual = (rig.ROOT / "docs/recording.md").read_text()
    assert [
        key for (key,) in query(new.path, "SELECT key FROM meta") if f"`{key}`" not in manual
    ] == []


def test_a_recording_reads_while_it_grows_and_after_a_kill(tmp_path):
    path = tmp_path / "live.dwell"
    durations = set()

    def read_again():
        result = rig.dwell("report", path, "-f", "json", check=False)
        assert result.returncode == 0 or not durations, result.stderr
        report = json.loads(result.stdout) if result.returncode == 0 else {"threads": []}
        if report["threads"]:
            assert "unfinished" in result.stderr
            assert "damaged" not in result.stderr
            (thread,) = report["threads"]
            assert thread["sleep_ns"] == thread["waits"]["timer"]
            assert thread["sleep_ns"] == pytest.approx(report["duration_ns"], rel=0.005)
            durations.add(report["duration_ns"])
        return len(durations) > 1

    with rig.background("sleep", 1000) as sleeper:
        wchan = Path(f"/proc/{sleeper.pid}/wchan")
        rig.wait_until(lambda: "nanosleep" in wchan.read_text(), "the sleep")
        with rig.background(rig.DWELL, "record", "-q", "-p", sleeper.pid, "-o", path) as dwell:
            rig.wait_until(read_again, "two commits")
            dwell.send_signal(signal.SIGKILL)
            dwell.wait()
    files = sorted(os.listdir(tmp_path))
    read_again()
    assert sorted(os.listdir(tmp_path)) == files
