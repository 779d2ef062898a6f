"""Recordings that a test starts, acts on while they run, and stops."""

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import rig

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
SUDO = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "SUDO_USER": "nobody"}


@contextlib.contextmanager
def family(*prefix):
    """The `family` workload, once its threads have their names."""
    with rig.background(*prefix, rig.workload("family"), stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"
        yield process


def add_visitors(process):
    """Has `family` start its late thread and child, and waits for them to end."""
    os.write(process.stdin.fileno(), b"\n")
    assert rig.read_line(process) == "ready"


def children(pid):
    return [int(child) for child in rig.run("pgrep", "-P", pid, check=False).stdout.split()]


def own_names(pid):
    """The names of the descendants that dwell keeps for itself, by pid. Several may share one."""
    found = {}
    for child in children(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if (name := Path(f"/proc/{child}/comm").read_text().strip()).startswith("dwell"):
                found |= {child: name} | own_names(child)
    return found


def own_processes(pid):
    """One of each name. The broker is called "dwell"."""
    return {name: child for child, name in own_names(pid).items()}


def bpf_programs(pid):
    """The ids of those that the process holds."""
    details = rig.run("grep", "-rhs", "^prog_id:", f"/proc/{pid}/fdinfo", check=False).stdout
    return set(re.findall(r"\d+", details))


def tid_of(pid, name):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return next(int(task.name) for task in tasks if (task / "comm").read_text().strip() == name)


@contextlib.contextmanager
def recorder(path, *arguments, prefix=(), dwell=rig.DWELL):
    """A `dwell record` of a target that is already running, once it has begun."""
    command = (*prefix, dwell, "record", "-o", path, *arguments)
    with rig.background(*command, stderr=subprocess.STDOUT) as process:
        line = rig.read_line(process)
        assert line.startswith("dwell: recording"), line
        yield process


def finish(process, path, stop=signal.SIGINT):
    """Stops the recorder, or with stop=None waits for it, and returns what it recorded."""
    if stop:
        process.send_signal(stop)
    output = process.communicate(timeout=rig.TIMEOUT)[0]
    assert process.returncode == 0, output
    return rig.Recording(path, stderr=output, stolen=process.stolen())


def send(process, number):
    """Sends a signal, and waits until the process has taken it."""
    process.send_signal(number)
    status = Path(f"/proc/{process.pid}/status")
    rig.wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text(), "the signal")
    rig.wait_until(lambda: rig.process_state(process.pid) == "S", "the signal's effect")


def names(recording):
    return {thread["name"] for thread in recording.json()["threads"]}


def record_haltingly(folder, *arguments):
    """Like rig.record(), with dwell held up again and again, as on a machine that is too busy."""
    path, chance = folder / "profile.dwell", random.Random(1)
    deadline = time.monotonic() + rig.TIMEOUT
    with rig.background(rig.DWELL, "record", "-o", path, *arguments) as process:
        while process.poll() is None:
            assert time.monotonic() < deadline
            time.sleep(chance.uniform(0.002, 0.08))
            process.send_signal(signal.SIGSTOP)
            time.sleep(chance.uniform(0.02, 0.1))
            process.send_signal(signal.SIGCONT)
        assert process.returncode == 0
        return rig.Recording(path, process.stdout.read())
