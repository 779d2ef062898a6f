"""Python's hard cases, for every version from 3.9. Runs those that its arguments name.

Each prints the times that it measured itself, as workload.h does.
"""

import ctypes
import gc
import os
import resource
import sys
import threading
import time
import types

UNIT = 0.04
NAMES = ("café", "функция", "函数", "𠮷野家")
FILE_OF_NAMES = "/données/файл_文件_😀.py"

now = time.monotonic_ns
times, counts = [], []


def report(name, ns):
    """Keeps it for later: a system call here would often be where the thread is preempted."""
    times.append((name, ns))


def print_times():
    for kind, rows in (("time", times), ("switches", counts)):
        os.write(1, "".join(f"{kind} {name} {value}\n" for name, value in rows).encode())
        rows.clear()


def nap(name, seconds):
    start = now()
    time.sleep(seconds)
    report(name, now() - start)


def spin_until(deadline):
    while now() < deadline:
        pass


def burn(name, seconds):
    start = now()
    spin_until(start + seconds * 1e9)
    report(name, now() - start)


def in_threads(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def c(path, units):
    nap(path + ".c", units * UNIT)


def d(path, units):
    nap(path + ".d", units * UNIT)


def a(path, in_c, in_d):
    c(path, in_c)
    d(path, in_d)


def b():
    a("b.a", 1, 4)


def paths():
    a("a", 4, 1)
    b()


def sort_key(item):
    burn("sort_key", 2 * UNIT)
    return item


def compare(left, right):
    burn("compare", 4 * UNIT)
    return 0


def through_c():
    sorted([1, 2], key=sort_key)
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, comparison(compare))


def reads():
    source, sink = os.pipe()

    def reader():
        start = now()
        os.read(source, 1)
        report("reader", now() - start)

    def writer():
        time.sleep(4 * UNIT)
        os.write(sink, b"x")

    in_threads(reader, writer)


def contends():
    """On a busy machine the threads start far apart, and then run for longer together."""
    starts, ends = [], []

    def run_until(deadline):
        """Two readings of the clock this close together have no hand-over of the lock between."""
        held, last = 0, now()
        while last < deadline:
            earlier, last = last, now()
            held += last - earlier if last - earlier < 20_000 else 0
        return held

    def timed_spin():
        while len(starts) < 4:
            pass
        report("spin.held", run_until(max(starts) + max(0.6e9, 10 * (max(starts) - min(starts)))))

    def spin():
        starts.append(now())
        timed_spin()
        ends.append(now())

    in_threads(*[spin] * 4)
    report("spin", sum(ends) - sum(starts))
    report("spin.elapsed", max(ends) - min(starts))


class Finalised:
    def __del__(self):
        nap("finaliser", UNIT)


def make_garbage():
    for _ in range(600_000):
        cycle = []
        cycle.append(cycle)


def collect_explicitly():
    for _ in range(6):
        gc.collect()


def collect_finalised():
    cycle = Finalised()
    cycle.itself = cycle
    del cycle
    gc.collect()


def collects():
    """A bystander runs whenever it can: in the callbacks and the finaliser, among others."""
    state = {"done": False}

    def bystander():
        while not state["done"]:
            pass

    def on_collection(phase, info):
        if phase == "start":
            state["start"] = now()
        else:
            report("gc." + state["name"], now() - state["start"])

    kept = [[] for _ in range(400_000)]
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    gc.callbacks.append(on_collection)
    for function in (make_garbage, collect_explicitly):
        state["name"] = function.__name__
        function()
    state["name"] = "beside"
    thread = threading.Thread(target=bystander)
    thread.start()
    collect_finalised()
    state["done"] = True
    thread.join()
    gc.callbacks.clear()
    gc.set_threshold(*thresholds)
    del kept


def names():
    for name in NAMES:
        source = f"def {name}():\n    nap('{name}', UNIT)\n{name}()"
        exec(compile(source, FILE_OF_NAMES, "exec"), dict(globals()))


def reuses_addresses():
    """Each function, and each of its strings, is freed just before the next is made."""
    for number in range(40):
        scope = {"time": time}
        source = f"def short_{number:02}():\n    time.sleep(0.003)\nshort_{number:02}()"
        exec(compile(source, f"file_{number:02}.py", "exec"), scope)
        scope.clear()


def producer():
    for _ in range(2):
        nap("producer", UNIT)
        yield


def first_consumer(generator):
    next(generator)


def second_consumer(generator):
    next(generator)


@types.coroutine
def suspend():
    yield


async def inner_coroutine():
    await suspend()
    nap("coroutine", UNIT)


async def outer_coroutine():
    await inner_coroutine()


def resumes():
    import asyncio  # slow, and only needed here

    generator = producer()
    first_consumer(generator)
    second_consumer(generator)
    asyncio.run(outer_coroutine())


def recurse(name, depth):
    return recurse(name, depth - 1) if depth > 1 else nap(name, UNIT)


def recurse_through_c(depth):
    return list(map(recurse_through_c, [depth - 1])) if depth > 1 else nap("mixed", UNIT)


def deep():
    sys.setrecursionlimit(5000)
    recurse("deep", 500)
    recurse_through_c(200)
    recurse("too_deep", 2000)


class Thing:
    def __init__(self):
        self.two_lines()

    def two_lines(self):
        start = now()
        time.sleep(UNIT)  # the first line
        middle = now()
        time.sleep(3 * UNIT)  # the second line
        report("first_line", middle - start)
        report("second_line", now() - middle)


def make_thing():
    Thing()


def lines():
    """In a thread, since free-threaded builds give each its own copy of the bytecode."""
    in_threads(make_thing)


def frame_address(frame):
    if not hasattr(frame.f_code, "co_qualname"):  # before 3.11
        return id(frame)
    return ctypes.c_size_t.from_address(id(frame) + object.__basicsize__ + 8).value


def corrupted(pointer):
    """Sleeps while its frame's link to the caller's is `pointer`, or else leads back to itself."""
    own = frame_address(sys._getframe())
    words = (ctypes.c_size_t * 8).from_address(own)
    caller = frame_address(sys._getframe(1))
    link = list(words).index(caller)
    start = now()
    words[link] = pointer or own
    time.sleep(UNIT)
    words[link] = caller
    report("corrupted", now() - start)


def corrupts():
    gc.disable()
    junk = (ctypes.c_size_t * 64)()
    junk[:] = [ctypes.addressof(junk)] * 64
    for pointer in (None, 16, 1 << 63, ctypes.addressof(junk)):
        corrupted(pointer)
    gc.enable()


def compiles():
    source = "".join(f"def f{i}(x):\n    return [x + {i} for _ in x if x]\n" for i in range(300))
    start = now()
    while now() - start < 6 * UNIT * 1e9:
        compile(source, "made.py", "exec")
    report("compiles", now() - start)


def in_forked_child():
    burn("forked", 0.005)


def in_new_program():
    nap("executed", UNIT)


def children():
    print_times()
    for _ in range(20):
        if os.fork() == 0:
            in_forked_child()
            print_times()
            os._exit(0)
        os.wait()
    command = ["sh", "-c", 'exec "$@"', "sh", sys.executable, __file__, "in_new_program"]
    os.spawnvp(os.P_WAIT, "sh", command)


def subinterpreter():
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters

    source = f"import time\ndef inside():\n    time.sleep({UNIT})\ninside()"
    other = interpreters.create()
    start = now()
    interpreters.run_string(other, source)
    report("subinterpreter", now() - start)
    interpreters.destroy(other)


def in_native_thread(argument):
    nap("native_thread", UNIT)


def native_thread():
    libc, thread = ctypes.CDLL(None), ctypes.c_size_t()
    routine = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(in_native_thread)
    libc.pthread_create(ctypes.byref(thread), None, routine, None)
    libc.pthread_join(thread, None)


def leaf(number):
    return number


def counter(count):
    for number in range(count):
        yield leaf(number)


def fibonacci(number):
    return leaf(number) if number < 2 else fibonacci(number - 1) + fibonacci(number - 2)


class Small:
    def __init__(self):
        leaf(0)


def calls():
    """For a span of CPU time, so that a busy machine gives as many samples."""
    start, until = now(), time.thread_time() + 1.2
    while time.thread_time() < until:
        for _ in range(20):
            fibonacci(10)
            sum(counter(100))
            sorted(range(100), key=leaf)
            for _ in range(50):
                Small()
    report("calls", now() - start)


def many_threads():
    import hashlib  # slow, and only needed here

    block = bytes(4096)
    all_started = threading.Barrier(512 + 1)

    def hash_and_sleep():
        all_started.wait()
        while True:
            hashlib.sha256(block).digest()
            time.sleep(0.05)

    for _ in range(512):
        threading.Thread(target=hash_and_sleep).start()
    all_started.wait()
    os.write(1, b"ready\n")


def serve_request():
    nap("request", 0.002)


def thread_per_request():
    """Each thread is given the stack, and so the pthread id, of one that has ended."""
    for _ in range(20):
        in_threads(*[serve_request] * 15)


def floods():
    """Each function is new, and has a line table that takes dwell 1.6 MB: 1 GB in all. For 3.11."""

    def pause():
        time.sleep(0.001)

    table = bytes([0xD8]) * 200_000  # each entry is one line further on
    for line in range(1, 641):
        code = pause.__code__.replace(co_linetable=table, co_firstlineno=line)
        types.FunctionType(code, globals())()


def waits_for_a_line():
    os.write(1, b"ready\n")
    sys.stdin.readline()


def sleep_forever():
    time.sleep(3600)


def start_sleeper():
    threading.Thread(target=sleep_forever).start()
    time.sleep(0.1)
    os.write(1, b"ready\n")


def never_wakes():
    start_sleeper()
    threading.Event().wait()


def never_rests():
    start_sleeper()
    while True:
        burn("burn", 3 * UNIT)
        nap("nap", 2 * UNIT)


def switches():
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_nvcsw + usage.ru_nivcsw for usage in usages)


def main():
    for name in sys.argv[1:]:
        before = switches()
        globals()[name]()
        counts.append((name, switches() - before))
    print_times()


if __name__ == "__main__":
    main()
