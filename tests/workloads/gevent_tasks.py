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
import gevent.socket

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


def worker(end: float, unit: float) -> None:
    while time.monotonic() < end:
        next(map(on_timer, [unit]))


def sites(count: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    workers = [gevent.spawn(worker, end, 0.02 + count * 1e-4) for _ in range(count)]
    gevent.joinall(workers + [gevent.spawn(on_network, seconds) for _ in range(5)])


def blocking_call() -> None:
    time.sleep(0.06)


def stalls(count: int, _seconds: float) -> None:
    for _ in range(count):
        gevent.spawn(blocking_call).join()


def application(_environment: object, start_response: Callable[..., object]) -> list[bytes]:
    on_timer(0.02)
    on_network(0.01)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"hi"]


if __name__ == "__main__":
    gevent.sleep(0.3)
    globals()[sys.argv[1]](int(sys.argv[2]), float(sys.argv[3]))
