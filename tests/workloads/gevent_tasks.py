"""Greenlets that wait in known places, timed by their own clocks.

Usage: gevent_tasks.py SCENE COUNT SECONDS. It is also a WSGI application, as `application`.
"""

import atexit
import collections
import contextlib
import random
import sys
import time
from collections.abc import Callable, Iterator

import gevent
import gevent.event
import gevent.lock
import gevent.queue
import gevent.socket
import gevent.thread
import greenlet

clocks: "collections.Counter[str]" = collections.Counter()
atexit.register(lambda: [print("time", name, ns, flush=True) for name, ns in clocks.items()])


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.monotonic_ns()
    yield
    clocks[name] += time.monotonic_ns() - start


def on_timer(seconds: float) -> None:
    with timed("on_timer"):
        gevent.sleep(seconds * random.uniform(0.5, 1.5))


def on_network(seconds: float) -> None:
    ours, theirs = gevent.socket.socketpair()
    ours.settimeout(seconds)
    with ours, theirs, timed("on_network"), contextlib.suppress(OSError):
        ours.recv(1)


def on_lock(seconds: float) -> None:
    lock = gevent.thread.LockType()
    lock.acquire()
    with timed("on_lock"):
        lock.acquire(timeout=seconds)


def worker(seconds: float, unit: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        next(map(on_timer, [2 * unit]))
        on_lock(unit)


def sites(count: int, seconds: float) -> None:
    """Greenlets that all start at once, and each wait in every way in turn."""
    workers = [gevent.spawn(worker, seconds, 0.01 + count * 5e-5) for _ in range(count)]
    gevent.joinall(workers + [gevent.spawn(on_network, seconds) for _ in range(5)])


def request() -> None:
    on_lock(random.uniform(0.001, 0.003))
    on_timer(0.003)


def spawner(end: float) -> None:
    while time.monotonic() < end:
        gevent.spawn(request).join()


def brief(count: int, seconds: float) -> None:
    """Greenlets that live for 5 ms, `count` at a time."""
    gevent.joinall([gevent.spawn(spawner, time.monotonic() + seconds) for _ in range(count)])


def scattered(count: int, seconds: float) -> None:
    """Greenlets that are all made at once, in the gaps among many objects of every size."""
    others = [bytes(i % 400) for i in range(200000)]
    del others[::47]
    delays = [random.uniform(0, 0.06) for _ in range(count)]
    gevent.joinall([gevent.spawn_later(delay, worker, seconds, 0.02) for delay in delays])


def compute(seconds: float) -> int:
    turns, end = 0, time.thread_time() + seconds
    while time.thread_time() < end:
        turns += sum(range(100)) > 0
    return turns


def idle(count: int, seconds: float) -> None:
    """Suspended greenlets, and one that for each line computes, and prints the time of a turn."""
    parked = [gevent.spawn(gevent.sleep, 3600) for _ in range(count)]
    gevent.sleep(0)
    print("ready", flush=True)
    while parked and sys.stdin.readline():
        start = time.monotonic()
        turns = compute(seconds)
        print((time.monotonic() - start) / turns, flush=True)


def plain(count: int, seconds: float) -> None:
    """Greenlets with no event loop: each in turn holds the thread, while the others wait."""

    def parked() -> None:
        with timed("parked"):
            main.switch()

    def napping() -> None:
        parked()
        with timed("napping"):
            time.sleep(seconds / count)

    main = greenlet.getcurrent()
    greenlets = [greenlet.greenlet(napping) for _ in range(count)]
    for each in greenlets * 2:
        each.switch()


def reasons(_count: int, seconds: float) -> None:
    """Waits in gevent's compiled code. Each greenlet's stack has the remains of the others'."""

    def waiter(turn: int) -> None:
        for way in ways[turn:] + ways[:turn]:
            with gevent.Timeout(seconds / len(ways), False):
                way()

    def in_channel() -> None:
        gevent.queue.Queue().get()

    def in_lock() -> None:
        gevent.lock.Semaphore(0).acquire()

    def in_condition() -> None:
        gevent.event.Event().wait()

    def in_task() -> None:
        gevent.spawn(gevent.sleep, seconds).join()

    def in_other() -> None:
        gevent.get_hub().switch()

    ways = [in_channel, in_lock, in_condition, in_task, in_other]
    gevent.joinall([gevent.spawn(waiter, turn) for turn in range(len(ways))])


def long_computation() -> None:
    compute(0.2)


def polite() -> None:
    for _ in range(150):
        compute(0.002)
        gevent.sleep(0)


def blocking_call() -> None:
    time.sleep(0.06)


def stalls(count: int, _seconds: float) -> None:
    for _ in range(count):
        gevent.spawn(blocking_call).join()
        long_computation()
    gevent.joinall([gevent.spawn(polite) for _ in range(2)])


def application(_environment: object, start_response: Callable[..., object]) -> list[bytes]:
    on_timer(0.02)
    on_network(0.01)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"hi"]


if __name__ == "__main__":
    if sys.argv[1] == "plain":
        greenlet.greenlet(time.sleep).switch(0.3)
    else:
        gevent.sleep(0.3)
    globals()[sys.argv[1]](int(sys.argv[2]), float(sys.argv[3]))
