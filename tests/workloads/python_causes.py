"""python_causes.py convoy|gil|pool: Python threads that wait for each other."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

lock, done = threading.Lock(), threading.Event()


def read_cache() -> None:
    with lock:
        pass


def refresh_cache() -> None:
    with lock:
        time.sleep(0.2)


def reader() -> None:
    while not done.is_set():
        read_cache()
        time.sleep(0.01)


def convoy() -> None:
    readers = [threading.Thread(target=reader) for _ in range(16)]
    for thread in readers:
        thread.start()
    for _ in range(6):
        refresh_cache()
        time.sleep(0.05)
    done.set()
    for thread in readers:
        thread.join()


def crunch() -> None:
    end = time.thread_time() + 1
    while time.thread_time() < end:
        for _ in range(100_000):
            pass


def poll_often() -> None:
    while not done.is_set():
        time.sleep(0.001)


def gil() -> None:
    pollers = [threading.Thread(target=poll_often) for _ in range(2)]
    for thread in pollers:
        thread.start()
    crunch()
    done.set()
    for thread in pollers:
        thread.join()


def slow_job() -> None:
    time.sleep(0.4)


def fetch(workers: ThreadPoolExecutor) -> None:
    workers.submit(slow_job).result()


def pool() -> None:
    with ThreadPoolExecutor(8) as workers:
        list(workers.map(time.sleep, [0.02] * 8))
        fetch(workers)
        time.sleep(0.2)


{"convoy": convoy, "gil": gil, "pool": pool}[sys.argv[1]]()
