"""Threads and their thread states, for every version from 3.9. The first argument is states.c,
built; the rest name the cases to run.
"""

import ctypes
import os
import queue
import sys
import threading
import time

UNIT = 0.1
# For each new interpreter, whose arguments and path are its own.
PREFACE = f"""
import sys
sys.dont_write_bytecode = True
sys.path.append({os.path.dirname(__file__)!r})
import python_states as states
"""

now = time.monotonic_ns
pointer = ctypes.c_void_p
host = ctypes.PyDLL(os.environ.setdefault("HOST", [*sys.argv, ""][1]))
host.new_interpreter.restype = ctypes.pythonapi.PyThreadState_Get.restype = pointer


def report(name, ns):
    os.write(1, f"time {name} {ns}\n".encode())


def nap(name, units=1):
    start = now()
    time.sleep(units * UNIT)
    report(name, now() - start)


def new_interpreter():
    state = host.new_interpreter()
    host.run_in(pointer(state), PREFACE.encode())
    return state


def borrower(pipe):
    nap("borrower", 2)
    os.write(pipe, b".")


def lends():
    """As uWSGI does for each mounted application: one thread makes states, and others run them."""
    done, pipe = os.pipe()
    source = f"states.borrower({pipe})".encode()
    host.lend(pointer(new_interpreter()), source)
    nap("lender")
    os.read(done, 1)
    time.sleep(UNIT)


def enter(*states):
    if states:
        host.run_in(pointer(states[0]), f"states.enter(*{states[1:]})".encode())
    else:
        nap("nested")


def nests():
    """From the first interpreter to a new one, to an older one, and from 3.10 back to the first."""
    exec(PREFACE, globals())
    older, newer = new_interpreter(), new_interpreter()
    last = (
        ctypes.pythonapi.PyThreadState_Get() if sys.version_info >= (3, 10) else new_interpreter()
    )
    enter(newer, older, last)


def wait_for_job(jobs):
    jobs.get()


def leaves_a_daemon():
    threading.Thread(target=wait_for_job, args=(queue.Queue(),), daemon=True).start()
    nap("daemon", 3)
    sys.exit()


def renamed():
    nap("before", 2)
    threading.current_thread().name = "second name"
    nap("after", 3)


def names():
    threads = [threading.Thread(target=renamed, name="first name")]
    for name in ("a name of over fifteen bytes", "поток 線"):
        threads.append(threading.Thread(target=nap, args=("named", 2), name=name))
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def waits_for_a_line():
    print("ready", flush=True)
    sys.stdin.readline()


def waits_to_be_evicted(part, pipe, victims):
    # A name of an unusual size has its page to itself. The others must not share theirs with this
    # thread's state, without which there are no frames to name.
    name, scope = f"absent_{part}_".ljust(300, "x"), {"os": os, "now": now, "report": report}
    source = f"def {name}(pipe):\n start = now()\n os.read(pipe, 1)\n"
    source += f" report({part!r}, now() - start)\n" + " len(())\n" * 20
    victim = state = ctypes.pythonapi.PyThreadState_Get()
    while abs(victim - state) < 2 * os.sysconf("SC_PAGESIZE"):
        exec(compile(source, "absent.py", "exec"), scope)
        code = scope[name].__code__
        lines = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
        victim = id({"code": code, "name": code.co_name, "lines": lines}[part])
        kept.append((code, bytes(1024)))
    victims.put(victim)
    scope[name](pipe)


def evicts():
    """A function's wait ends while its code object, its name or its line table is not resident."""
    for part in ("code", "name", "lines"):
        (awaited, pipe), victims = os.pipe(), queue.Queue()
        thread = threading.Thread(target=waits_to_be_evicted, args=(part, awaited, victims))
        thread.start()
        victim = victims.get()
        time.sleep(UNIT)
        host.evict_and_wake(pointer(victim), pipe)
        thread.join()


kept = []

if __name__ == "__main__":
    for case in sys.argv[2:]:
        globals()[case]()
    # Python refuses to end in order while other interpreters are left.
    os._exit(0)
