"""Usage: jitted.py cpython|numba. Runs generated code between Python's frames and a library's."""

import math
import sys
import time
import zlib


def loop(count):
    total = 0
    for i in range(count):
        total += math.gcd(i, 360) + zlib.crc32(b"a" * 64)
    return total


def numeric(count):
    total = 0.0
    for i in range(count):
        total += math.sin(i) * i
    return total


def caller(function):
    start = time.thread_time_ns()
    while time.thread_time_ns() - start < 5e8:
        function(50000)
    print("time caller", time.thread_time_ns() - start)


if sys.argv[1] == "numba":
    import numba

    caller(numba.njit("float64(int64)")(numeric))
else:
    caller(loop)
