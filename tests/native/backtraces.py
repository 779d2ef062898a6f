"""For gdb: stops the program now and then, and prints the stopped thread's real frames as JSON.

In code that has no unwind tables gdb guesses, and may skip callers. Such a stop prints null.
"""

import functools
import json
import os
import random
import re
import signal
import subprocess
import threading
import time

import gdb


@functools.cache
def described(path):
    """The addresses that the unwind tables of a position-independent file cover."""
    with open(f"/proc/{gdb.selected_inferior().pid}/maps") as maps:
        base = next(int(line.split("-")[0], 16) for line in maps if line.endswith(f" {path}\n"))
    tables = subprocess.check_output(["readelf", "-wN", "-wf", path], text=True)
    bounds = re.findall(r" FDE .* pc=(\w+)\.\.(\w+)", tables)
    return [range(base + int(start, 16), base + int(end, 16)) for start, end in bounds]


def file_of(frame):
    return os.path.realpath(gdb.solib_name(frame.pc()) or gdb.current_progspace().filename)


def is_guessed(frame):
    return not any(frame.pc() in addresses for addresses in described(file_of(frame)))


def frames(frame):
    while frame:
        is_stub = (frame.name() or "").endswith("@plt")
        if frame.type() in (gdb.NORMAL_FRAME, gdb.SIGTRAMP_FRAME) and not is_stub:
            yield os.path.basename(file_of(frame)), frame.name()
        frame = frame.older()


random.seed(1)
gdb.execute("set backtrace past-main on")
gdb.execute("handle SIGUSR1 stop noprint nopass")
gdb.execute("handle SIGUSR1 stop")
for _ in range(int(os.environ["STOPS"])):
    stop = (gdb.selected_inferior().pid, signal.SIGUSR1)
    threading.Timer(random.uniform(0.01, 0.03), os.kill, stop).start()
    gdb.execute("continue")
    leaf = gdb.newest_frame()
    print("stack", json.dumps(None if is_guessed(leaf) else list(frames(leaf))))
    # Long enough for the stop to be a measured wait.
    time.sleep(0.02)
