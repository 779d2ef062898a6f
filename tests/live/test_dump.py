"""`dwell dump` shows each thread where the program knows it to be."""

import json
import subprocess
from pathlib import Path

import pytest

import rig


@pytest.fixture(scope="module", params=[(), rig.NAMESPACE], ids=["host", "container"])
def stuck(request, tmp_path_factory):
    """The pid, and each thread's ids by its name, as this namespace has them."""
    command = (*request.param, rig.workload("stuck"), tmp_path_factory.mktemp("locks"))
    with rig.background(*command, stdin=subprocess.PIPE) as process:
        for _ in range(9):
            rig.read_line(process)
        ids = {}
        for line in rig.run("ps", "-L", "-o", "tid=,comm=", "-s", process.pid).stdout.splitlines():
            ids.setdefault(line.split()[1], []).append(int(line.split()[0]))
        calls = [Path(f"/proc/{tid}/syscall") for tid in ids["left"] + ids["right"]]
        rig.wait_until(lambda: all("lock" in call.with_name("wchan").read_text() for call in calls))
        waiters = ids["forwards"] + ids["backwards"] + ids["reader"]
        rig.wait_until(lambda: all(rig.process_state(tid) == "S" for tid in waiters))
        yield process.pid, ids


def groups_of(dump):
    return {group["threads"][0]["title"]: group for group in dump["groups"]}


def test_owners_and_deadlocks(stuck):
    pid, ids = stuck
    dump = json.loads(rig.dwell("dump", "-p", pid, "-f", "json").stdout)
    groups = groups_of(dump)
    assert sum(len(group["threads"]) for group in dump["groups"]) == sum(map(len, ids.values()))
    assert (groups["forwards"]["object"], [groups["forwards"]["owner_tid"]]) == (
        "lock journal",
        ids["backwards"],
    )
    assert [thread["tid"] for thread in groups["reader"]["threads"]] == sorted(ids["reader"])
    assert [groups["reader"]["owner_tid"]] == ids["writer"]
    assert groups["writer"]["state"] in ("cpu", "runqueue")
    assert "write_table" in [frame["name"] for frame in groups["writer"]["stack"]]
    assert groups["left"]["object"].endswith("/right")
    assert [groups["left"]["owner_pid"]] == ids["right"]
    cycles = (ids["forwards"] + ids["backwards"], ids["left"] + ids["right"])
    assert sorted(map(sorted, dump["deadlocks"])) == sorted(map(sorted, cycles))


def test_the_text_says_the_same_whatever_the_view_hides(stuck):
    pid, ids = stuck
    text = rig.dwell("dump", "-p", pid, "--script", "--limit", 2).stdout
    assert text.count("\ndeadlock:\n") == 2
    assert f"waits on lock accounts, held by forwards ({ids['forwards'][0]})\n" in text
    assert ", and 1 more\n" in text
    assert "pthread_mutex_lock" not in text


def test_a_command_is_shown_with_its_lines_and_left_to_finish():
    script = "import sys, time\ndef nap():\n    time.sleep(3)\nnap()\nsys.exit(7)"
    result = rig.dwell(
        "dump", "-d", 1.5, "--python", "--", "/usr/bin/python3", "-c", script, check=False
    )
    assert "  sleep (timer)\n    nap (<string>:3)\n    <module> (<string>:4)\n" in result.stdout
    assert result.returncode == 7


def test_a_wait_for_a_lock_comes_before_idle_threads():
    script = (
        "import threading, time\n"
        "lock = threading.Lock(); lock.acquire()\n"
        "for name, job in ('idle', threading.Event().wait), ('stuck', lock.acquire):\n"
        "    threading.Thread(name=name, target=job, daemon=True).start()\n"
        "print(flush=True); time.sleep(600)"
    )
    with rig.background("/usr/bin/python3", "-c", script) as process:
        rig.read_line(process)

        def order():
            dump = json.loads(rig.dwell("dump", "-p", process.pid, "-f", "json").stdout)
            return [group.get("class") for group in dump["groups"]]

        rig.wait_until(lambda: set(order()) == {"lock", "timer", "condition"})
        assert order() == ["lock", "timer", "condition"]


def test_a_command_that_has_ended():
    result = rig.dwell("dump", "--", "true", check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "may have ended" in result.stderr
