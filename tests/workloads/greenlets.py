"""Spends its time in one of gevent's greenlets."""

import time

import gevent


def work():
    while time.process_time() < 0.6:
        sum(range(10000))
    gevent.sleep(0.3)


gevent.spawn(work).join()
