"""--wakers says who ended a wait."""

import os
import re

import pytest

import rig
from truth import assert_slept


@pytest.mark.parametrize("hook", ["", "switch-out"])
def test_a_wait_for_a_mutex_names_the_holder(tmp_path, hook):
    environment = os.environ | ({"DWELL_HOOK": hook} if hook else {})
    recording = rig.record(tmp_path, "--wakers", "--", rig.workload("held_mutex"), env=environment)
    stacks = recording.stacks("--wakers")
    waiting = stacks.under("want_the_lock")
    assert waiting.time() == pytest.approx(recording.measured["waited"], rel=0.02, abs=0.021)
    # Time in the run queue comes after the wake-up, and depends on the machine's load.
    blocked = waiting.time() - recording.stacks().time("want_the_lock", "[runqueue]")
    assert waiting.time("[woken by holder]", "hold_the_lock") >= 0.95 * blocked

    timed = stacks.under("hold_the_lock", re.compile("nanosleep"), "[woken by interrupt]")
    # Each of the five sleeps has its waker, or else a warning owns up to it.
    hidden = sum(map(int, re.findall(r"warning: (\d+) waits lack their waker", recording.stderr)))
    assert_slept(timed.time("hrtimer_wakeup_[k]"), 0.2 * max(5 - hidden, 1), recording)
    assert recording.stacks().time(re.compile("woken by")) == 0


def test_short_waits_keep_their_share_and_their_wakers(tmp_path):
    script = "head -c 400M /dev/zero | cat >/dev/null"
    recording = rig.record(tmp_path, "--wakers", "-F", 999, "--", "sh", "-c", script)
    asleep = sum(recording.thread(name)["sleep_ns"] for name in ("head", "cat")) / 1e9
    stacks = recording.stacks("--wakers", "--comm", "^(head|cat)$")
    woken = stacks.time(re.compile(r"^\[woken by (head|cat)\]$"), re.compile("pipe"))
    assert abs(woken - asleep) <= rig.sampling_error(asleep, 999)
    assert woken > 0
    query = (
        "SELECT count(*) - (SELECT total(count) FROM loss WHERE name = 'wakers')"
        " FROM sample WHERE state = 2 AND waker = 0"
    )
    assert float(rig.run("sqlite3", "-readonly", recording.path, query).stdout) <= 0


@pytest.mark.parametrize("hook", ["", "switch-out"])
def test_a_thread_that_is_woken_on_its_way_to_sleep_has_no_sleep_without_a_waker(tmp_path, hook):
    options = (
        "--wakers",
        "-F",
        4999,
        "--buffer-size",
        "256M",
        "--",
        rig.workload("fast_switches"),
        "stream",
    )
    recording = rig.record(tmp_path, *options, env=os.environ | {"DWELL_HOOK": hook})
    reading = recording.stacks("--wakers", "--comm", "^consumer$").under(re.compile("pipe_read"))
    asleep = reading.under("[sleep]")
    woken = asleep.under("[woken by producer]", "produce")
    assert woken.time() > 0.99 * asleep.time()
    # A kernel may run no program for a wake-up, which dwell must then own up to.
    assert woken == asleep or recording.query("SELECT count FROM loss WHERE name = 'wakers'")


def test_without_the_option_nothing_is_recorded(tmp_path):
    recording = rig.record(tmp_path, "--", "sleep", 0.1)
    assert_slept(recording.stacks("--wakers").time("[sleep]"), 0.1, recording)
    assert recording.stacks("--wakers").time(re.compile("woken by")) == 0
