"""Holds a recording to what the workloads built on lives.h measured."""

import pytest

import rig

# What the manual promises.
LEDGER_ERROR = 0.005
LONG_WAIT_ERROR = 0.02


def seconds(thread, *states):
    return sum(thread[f"{state}_ns"] for state in states) / 1e9


def long_wait(true):
    return pytest.approx(true, rel=LONG_WAIT_ERROR)


def assert_slept(found, asked, recording):
    """The timer is set before the thread leaves its CPU, which a hypervisor may take meanwhile."""
    assert found > max(asked * (1 - LONG_WAIT_ERROR) - recording.stolen, 0)


def assert_lifetime(thread, measured):
    least, most = (measured[f"{thread['name']}.{bound}"] for bound in ("least", "most"))
    error = LEDGER_ERROR * least
    assert sum(thread[f"{state}_ns"] for state in rig.STATES) == thread["wall_ns"]
    assert least - error <= seconds(thread, *rig.STATES) <= most + error


def assert_ledger(thread, measured, sleeps_as_fair=True):
    """Each state fits the kernel's own counts. No tolerance comes from the recording.

    The scheduler's clock stands still from a wake-up to the switch that it causes, which is for a
    scheduler's tick at most. That time moves from schedstat to the thread's CPU clock, so it is no
    more than that clock either. Time that a hypervisor took may be in neither.

    In the 6.12 guest, the fair scheduler's schedstat has taken in the whole of a wait that was
    certainly blocked. For a thread that sleeps under that scheduler, it is only an upper bound.
    """
    assert_lifetime(thread, measured)
    parts = ("least", "most", "cpu", "runqueue", "stolen", "waking")
    least, most, cpu, queued, stolen, waking = (measured[f"{thread['name']}.{p}"] for p in parts)
    unseen = most - least
    error = LEDGER_ERROR * least + LONG_WAIT_ERROR * queued + unseen + stolen + min(cpu, waking)
    doubtful = queued if rig.IN_GUEST and sleeps_as_fair else 0
    blocked = least - cpu - queued
    assert cpu - error <= seconds(thread, "cpu") <= cpu + error
    assert queued - doubtful - error <= seconds(thread, "runqueue") <= queued + error
    found = seconds(thread, "sleep", "uninterruptible")
    assert blocked - error <= found <= blocked + doubtful + error
