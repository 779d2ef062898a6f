"""Spends its time in gevent's greenlets, which outlive the calls that started them."""

import time

import gevent


def work():
    while time.process_time() < 0.8:
        sum(range(100000))
        gevent.sleep(0.001)


def start(depth):
    """Calls itself through C code, so that each greenlet begins deep in the native stack."""
    if depth:
        return next(map(start, [depth - 1]))
    greenlet = gevent.spawn(work)
    gevent.sleep(0)
    return greenlet


gevent.joinall([start(depth) for depth in (9, 4)])
