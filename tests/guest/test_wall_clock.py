"""A monitor on a machine whose date is set while it runs."""

import contextlib
import time

import pytest

import monitoring
import rig

pytestmark = pytest.mark.core

DAY = 86400


def move_date(seconds):
    assert rig.IN_GUEST
    time.clock_settime_ns(time.CLOCK_REALTIME, time.time_ns() + seconds * 10**9)


@contextlib.contextmanager
def date_moved(seconds):
    move_date(seconds)
    try:
        yield
    finally:
        move_date(-seconds)


@pytest.mark.parametrize("jump", [2 * DAY, -2 * DAY])
def test_recordings_follow_the_date_and_none_is_deleted(tmp_path, jump):
    with (
        rig.background("sleep", "infinity") as target,
        monitoring.monitor(tmp_path, "-p", target.pid, "--rotate", "1s") as monitor,
    ):
        monitor.wait_for_files(1)
        before = set(monitor.files())
        with date_moved(jump):
            moved = time.time()
            monitor.wait_for_files(2)
            said = monitor.stop()
            stopped = time.time()
    assert before < set(monitor.files())
    starts = [rig.Recording(path).meta("started_unix_ns") / 1e9 for path in monitor.files()]
    assert len([start for start in starts if moved - 1 < start < stopped]) >= 2
    last_minute = rig.dwell("report", tmp_path, "--from", "-1m")
    for text in (said, last_minute.stderr):
        assert ("the date was set back" in text) == (jump < 0)
