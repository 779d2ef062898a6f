"""--causes follows each wait to whoever held it up. The workloads make the causes known."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import rig
from truth import LONG_WAIT_ERROR

SCRIPT = rig.TESTS / "workloads/python_causes.py"
# So that a busy machine's other work is not the true cause.
FIRST_IN_LINE = () if rig.IN_GUEST else ("chrt", "--fifo", 1)
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
HELD_UP = re.compile(r"^\[held up by ")


def record(folder, *words, options=(), **more):
    return rig.record(
        folder, *options, "--", *FIRST_IN_LINE, rig.workload("causes"), *words, **more
    )


def named(function):
    return re.compile(rf"^{function}( |$)")


def own_waits(recording, function, *view):
    """The function's own blocked time, and not what others spent waiting for it."""
    stacks = rig.Stacks()
    for stack, seconds in recording.stacks("--causes", *view).items():
        state = next((i for i, name in enumerate(stack) if name[1:-1] in rig.STATES), 0)
        if stack[state] == "[sleep]" and rig.holds(stack[:state], [named(function)]):
            stacks.add(stack[state:], seconds)
    assert stacks
    return stacks


@pytest.fixture(scope="module")
def convoy(tmp_path_factory):
    return record(tmp_path_factory.mktemp("convoy"), "convoy", "mutex", 100)


def test_a_convoy_is_blamed_on_the_holder(convoy):
    waits = own_waits(convoy, "read_cache")
    held = waits.time("[on lock cache_mutex]", "[held up by causes]", "refresh_cache", "[timer]")
    assert held >= 0.9 * waits.time()


@pytest.mark.parametrize(("lock", "hook"), [("rwlock", ""), ("mutex", "switch-out")])
def test_so_is_any_other(tmp_path, lock, hook):
    recording = record(tmp_path, "convoy", lock, 100, env=os.environ | {"DWELL_HOOK": hook})
    waits = own_waits(recording, "read_cache")
    assert waits.time(HELD_UP, "refresh_cache") >= 0.9 * waits.time()


@pytest.mark.real_machine
def test_a_convoy_of_waits_shorter_than_a_tick(tmp_path):
    """The holder sleeps outside the lock for half as long as in it, and that must get no blame."""
    recording = record(tmp_path, "convoy", "rwlock", 6)
    waits = own_waits(recording, "read_cache")
    assert waits.time("refresh_cache") >= 0.8 * waits.time()
    assert recording.json()["quality"]["causes"]["estimated_ns"] > 0


@pytest.mark.real_machine
@pytest.mark.parametrize("version", ["", "python3.14"])
def test_a_convoy_for_a_python_lock(tmp_path, version):
    """From 3.13 each waiter has a futex of its own."""
    if version and not shutil.which("micromamba"):
        pytest.skip("that Python comes from conda-forge")
    python = rig.conda(version) / "bin/python3" if version else "/usr/bin/python3"
    recording = rig.record(tmp_path, "--", *FIRST_IN_LINE, python, SCRIPT, "convoy")
    waits = own_waits(recording, "read_cache")
    assert waits.time(HELD_UP, named("refresh_cache")) >= 0.9 * waits.time()


@pytest.mark.parametrize(
    ("family", "work"),
    [pytest.param("tcp", "sleep", marks=pytest.mark.core), ("tcp", "burn"), ("unix", "sleep")],
)
def test_a_clients_wait_lands_in_the_third_process(tmp_path, family, work):
    waits = own_waits(record(tmp_path, "tiers", family, work, 40_000), "call_server")
    chain = ("[held up by server]", "call_backend", "[held up by backend]", "slow_query")
    assert waits.time(*chain) >= 0.9 * waits.time()


@pytest.mark.real_machine
def test_what_no_sample_shows_is_unknown_and_counted(tmp_path):
    recording = record(tmp_path, "tiers", "unix", "sleep", 50, options=("-F", 19))
    unknown = recording.stacks("--causes").time("[unknown cause]")
    causes = recording.json()["quality"]["causes"]
    assert causes["unknown_ns"] / 1e9 == pytest.approx(unknown, abs=1e-3)
    assert unknown > 0.5
    share = re.search(r"causes: unknown for ([\d.]+)%", recording.report())[1]
    assert float(share) == pytest.approx(100 * causes["unknown_ns"] / causes["waited_ns"], abs=0.1)


@pytest.mark.real_machine
def test_the_gil_is_blamed_on_the_code_that_held_it(tmp_path):
    recording = rig.record(tmp_path, "--", "nice", "-n-20", "/usr/bin/python3", SCRIPT, "gil")
    waits = own_waits(recording, "poll_often").under("[on the GIL]")
    assert waits.time("[held up by MainThread]", named("crunch")) >= 0.8 * waits.time() > 0


def test_a_file_lock_names_its_holder(tmp_path):
    waits = own_waits(record(tmp_path, "flock", tmp_path / "lock"), "want_file")
    held = waits.time(f"[on lock {tmp_path}/lock]", "[held up by holder]", "hold_file")
    assert held >= 0.9 * waits.time()


@pytest.mark.real_machine
def test_a_row_lock_in_postgresql_names_the_holders_process(tmp_path):
    """The waiter's own timer wakes it once, to look for a deadlock."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 65534, 65534)
        rig.run(*AS_NOBODY, programs / "initdb", "--no-sync", "-U", "test", folder, cwd=folder)
        settings = ("-k", folder, "-h", "", "-F", "-c", "deadlock_timeout=400ms")
        client = (programs / "psql", "-h", folder, "-U", "test", "-qAtX", "postgres", "-c")
        command = (*AS_NOBODY, programs / "postgres", "-D", folder, *settings)
        with rig.background(*command, cwd=folder, stderr=subprocess.DEVNULL) as server:
            create = "CREATE TABLE t AS SELECT 1 AS n"
            rig.wait_until(lambda: rig.run(*client, create, check=False).returncode == 0)
            script = """
                "$@" 'BEGIN; UPDATE t SET n = 2; SELECT pg_backend_pid()' -c "\\! touch $FLAG" \\
                    -c 'SELECT pg_sleep(1); COMMIT' &
                until [ -e "$FLAG" ]; do sleep 0.01; done
                "$@" 'UPDATE t SET n = 3'; wait
            """
            path = tmp_path / "profile.dwell"
            with rig.background(
                rig.DWELL, "record", "-o", path, "-p", server.pid, stderr=subprocess.PIPE
            ) as dwell:
                assert "ecording" in dwell.stderr.readline()
                environment = os.environ | {"FLAG": str(tmp_path / "held")}
                holder = rig.run("sh", "-c", script, "sh", *client, env=environment).stdout.split()[
                    0
                ]
                dwell.terminate()
                dwell.communicate()
            server.send_signal(signal.SIGQUIT)
            server.wait()
    waits = own_waits(rig.Recording(path), "XactLockTableWait")
    assert waits.time(f"[held up by postgres ({holder})]", "pg_sleep") >= 0.9 * waits.time()


def test_idle_workers_are_no_contention_and_come_last(tmp_path):
    recording = record(tmp_path, "pool")
    waits = own_waits(recording, "await_work").under(re.compile("on condition queue_filled"))
    assert {stack[2] for stack in waits} == {"[waiting for causes]"}
    rows = recording.json()["top_waits"]
    busiest = max(rows, key=lambda row: row["ns"])
    assert (busiest["function"], busiest["idle"]) == ("await_work", True)
    assert all(row["idle"] for row in rows[rows.index(busiest) :])


@pytest.mark.real_machine
def test_pythons_waits_are_led_by_the_programs_own_function(tmp_path):
    recording = rig.record(tmp_path, "--", *FIRST_IN_LINE, "/usr/bin/python3", SCRIPT, "pool")
    rows = recording.json()["top_waits"]
    assert {row["function"].split()[0] for row in rows[:2]} == {"fetch", "slow_job"}
    fetch = next(row for row in rows if row["function"].startswith("fetch"))
    assert "result" in fetch["call"]
    assert fetch["causes"][0]["function"].startswith("slow_job")
    assert max(rows, key=lambda row: row["ns"])["idle"]


@pytest.fixture(scope="module")
def bystander(tmp_path_factory):
    command = ("nice", "-n-20", rig.workload("causes"), "bystander")
    return rig.record(tmp_path_factory.mktemp("bystander"), "-F", 499, "--", *command)


@pytest.mark.core
def test_an_interrupt_is_not_blamed_on_the_thread_that_it_lands_on(bystander):
    waits = own_waits(bystander, "nap")
    assert waits.time(HELD_UP) == 0
    assert waits.time("[timer]") >= 0.9 * waits.time()


@pytest.mark.core
def test_the_run_queue_names_what_had_the_cpu(bystander):
    """The scheduler chooses how the two threads share their CPU, so either may wait."""
    stacks = bystander.stacks("--causes")
    by_spinner = stacks.under("compete", "[runqueue]", "[held up by spinner]")
    by_main = stacks.under("spin", "[runqueue]", "[held up by causes]")
    assert by_spinner.time("spin") + by_main.time("compete") > 0.1
    assert stacks.time("compete", "[runqueue]", "[held up by causes]") == 0


def test_a_thread_outside_the_target_gives_only_its_name(tmp_path):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)), "nice", "-n-20")
    (tmp_path / "hog").symlink_to("/bin/sh")
    spin = ("-c", "while :; do :; done")
    with (
        rig.background(*pinned, tmp_path / "hog", *spin),
        rig.background(*pinned, "sh", *spin) as target,
    ):
        stacks = rig.record(tmp_path, "-d", 1, "-p", target.pid).stacks("--causes")
    by_hog = stacks.under("[runqueue]", "[held up by hog]")
    assert by_hog.time() > 0.05
    assert {stack[-1] for stack in by_hog} == {"[held up by hog]"}


def test_no_total_changes(convoy):
    plain, with_causes = convoy.json(), convoy.json("--causes")
    for key in ("sampled", "waits", "samples", "threads", "top_functions", "top_waits"):
        assert with_causes[key] == plain[key]
    cut = rig.Stacks()
    for stack, seconds in convoy.stacks("--causes").items():
        state = next((i for i, name in enumerate(stack) if name[1:-1] in rig.STATES), len(stack))
        cut.add(stack[: state + 1], seconds)
    assert cut == pytest.approx(convoy.stacks(), abs=1e-3)


@pytest.mark.parametrize("ending", [".svg", ".speedscope.json", ".trace.json", ".pstats", ".pb.gz"])
def test_every_format_has_them(convoy, ending):
    def contents(*view):
        data = convoy.export(ending, *view).read_bytes()
        return gzip.decompress(data) if ending == ".pb.gz" else data

    assert b"held up by causes" in contents("--causes")
    assert b"held up by" not in contents()


def test_a_filter_keeps_the_causes_that_it_leaves_out(convoy):
    waits = own_waits(convoy, "read_cache", "--comm", "^reader$", "--from", "0.4", "--to", "1.2")
    assert waits.time("refresh_cache") >= 0.9 * waits.time()


def test_diff_finds_the_holder(tmp_path, convoy):
    quick = record(tmp_path, "pool")
    text = rig.dwell("diff", quick.path, convoy.path, "--causes", "--limit", 0).stdout
    plain = rig.dwell("diff", quick.path, convoy.path, "--limit", 0).stdout
    assert text != plain
    assert "refresh_cache" in text


def test_the_slow_one_is_told_from_the_usual(tmp_path):
    recording = record(tmp_path, "uneven")
    lengths = sorted(map(int, re.findall(r"^time answer (\d+)$", recording.stdout, re.MULTILINE)))
    profile = recording.json()
    row, longest = profile["top_waits"][0], profile["longest_waits"][0]
    assert (row["callers"][0], row["count"], row["estimated"]) == ("answer", 41, False)
    assert 15e6 * (1 - LONG_WAIT_ERROR) <= row["median_ns"] <= 1.04 * lengths[20]
    assert row["p99_ns"] == row["longest_ns"] == longest["ns"]
    assert 300e6 * (1 - LONG_WAIT_ERROR) <= longest["ns"] <= lengths[-1]
    assert "answer" in longest["stack"]
    assert longest["start_ns"] >= 20 * 15e6
    table = recording.report().split("Longest waits\n")[1]
    assert re.match(rf" +\d+ ms .* causes {longest['tid']} +timer .*sleep_ns < answer", table)


@pytest.mark.real_machine
def test_a_count_of_short_waits_is_an_estimate_and_says_so(tmp_path):
    recording = record(tmp_path, "clients", 400)
    row = next(row for row in recording.json()["top_waits"] if row["class"] == "timer")
    assert row["estimated"]
    assert abs(row["count"] - 400) * 0.002 <= rig.sampling_error(400 * 0.002)
    assert re.search(rf" ~{row['count']} .* timer ", recording.report())


def test_an_older_recording_says_that_it_has_none():
    result = rig.dwell("report", rig.TESTS / "recordings/version-1.dwell", "--causes", "-f", "json")
    assert "before dwell recorded causes" in result.stderr
    assert json.loads(result.stdout)["top_waits"]
