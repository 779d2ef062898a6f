"""Spends time on each of Python's activities, in a thread of that name, and prints how much."""

import contextlib
import ctypes
import gc
import importlib
import sys
import threading
import time
from pathlib import Path

PR_SET_NAME = 15
SECOND = 10**9


def print_time(name, ns):
    print(f"time {name} {ns}\n", end="")


def timed_until(total_ns, step):
    spent = 0
    while spent < total_ns:
        start = time.monotonic_ns()
        step()
        spent += time.monotonic_ns() - start
    return spent


def collecting():
    spent = [0]

    def on_collection(phase, _):
        spent[0] += time.monotonic_ns() * (1 if phase == "stop" else -1)

    gc.callbacks.append(on_collection)
    kept = [[] for _ in range(100_000)]
    while spent[0] < SECOND:
        for item in kept[:20_000]:
            item[:] = [cycle := []]
            cycle.append(cycle)
        gc.collect()
    gc.callbacks.clear()
    return spent[0]


def compiling():
    source = Path(threading.__file__).read_text()
    return timed_until(SECOND, lambda: compile(source, "source", "exec"))


def import_and_fail():
    with contextlib.suppress(ZeroDivisionError):
        importlib.import_module("outer")


def importing():
    """Imports within imports, which an exception leaves."""
    folder = Path(sys.argv[1])
    (folder / "outer.py").write_text("import time\ntime.sleep(0.1)\nimport inner")
    (folder / "inner.py").write_text("import time\ntime.sleep(0.2)\n1 / 0")
    sys.path.insert(0, str(folder))
    spent = timed_until(SECOND // 2, import_and_fail)
    time.sleep(0.3)
    return spent


def waiting():
    """Wakes while another thread sleeps with the GIL, as a PyDLL's functions do."""

    def hold():
        woken.set()
        ctypes.PyDLL(None).sleep(1)

    woken = threading.Event()
    sys.setswitchinterval(10)
    start = time.monotonic_ns()
    threading.Thread(target=hold).start()
    woken.wait()
    return time.monotonic_ns() - start


def run(case):
    ctypes.CDLL(None).prctl(PR_SET_NAME, case.__name__.encode())
    print_time(case.__name__, case())


for case in (collecting, compiling, importing, waiting):
    thread = threading.Thread(target=run, args=(case,), name=case.__name__)
    thread.start()
    thread.join()
