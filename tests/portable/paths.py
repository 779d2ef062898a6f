"""Computes and then sleeps, on a thread, and prints what its own clock says of each."""

import threading
import time


def recurse(depth: int) -> int:
    return depth if depth < 2 else recurse(depth - 1) + recurse(depth - 2)


def compute(until: int) -> None:
    while time.monotonic_ns() < until:
        sorted(range(9), key=recurse)


def nap() -> None:
    time.sleep(0.3)


def main() -> None:
    start = time.monotonic_ns()
    compute(start + 10**9)
    middle = time.monotonic_ns()
    nap()
    print(f"time compute {middle - start}\ntime nap {time.monotonic_ns() - middle}")


threading.Thread(target=main, name="a name too long for the kernel").start()
