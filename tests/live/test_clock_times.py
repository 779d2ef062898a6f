"""Windows by the clock. Python's datetime is the truth for what each text means."""

import os
from datetime import UTC, datetime, timedelta

import pytest

import rig
from synthetic import SLEEP, Builder

# Midnight here is 23:00 UTC. A rule in the variable needs no zone files.
ENV = os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
START = datetime(2026, 2, 28, 22, 50, tzinfo=UTC)
MINUTES = 20


def write_minute(folder, minute, host="a", length=60):
    """As a monitor would. Each minute is spent in a function that is named for it."""
    start = START + timedelta(minutes=minute)
    builder = Builder(folder / f"{start:%Y%m%dT%H%M%S}.000Z-{ord(host):08x}.dwell")
    thread = builder.thread(1, host, 1, host)
    for _ in range(length):
        builder.spend(thread, 1, ("main", f"minute{minute}"))
    return builder.finish(started_unix_ns=int(start.timestamp()) * 10**9, host=host)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    for minute in range(MINUTES):
        write_minute(folder, minute)
    return folder


def window(path, *options):
    result = rig.dwell("report", path, "-f", "collapsed", *options, env=ENV)
    stacks = rig.Stacks.from_collapsed(result.stdout)
    return {stack[-1]: seconds for stack, seconds in stacks.items()}, result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "00:08:15",
        "0:08:15.0",
        "12:08:15 AM",
        "23:08:15Z",
        "2026-03-01 00:08:15",
        "2026/03/01 00:08:15 CET",
        "2026-02-28T23:08:15Z",
        "2026-02-28 23:08:15,000 UTC",
        "2026-03-01T04:38:15+05:30",
        "2026-02-28 15:08:15 -0800 PST",
        f"@{START.timestamp() + 18 * 60 + 15:.0f}",
        "-1m45s",
    ],
)
def test_each_way_to_write_a_time(history, text):
    assert window(history, "--from", text)[0] == {"minute18": 45, "minute19": 60}


def test_a_window_over_midnight(history):
    options = ("--from", "23:59", "--to", "00:01:30")
    assert window(history, *options)[0] == {"minute9": 60, "minute10": 60, "minute11": 30}
    summary = rig.dwell("report", history, *options, env=ENV).stdout
    assert "2026-02-28 23:59:00 to 2026-03-01 00:01:30 CET" in summary
    assert window(history, "--to", "23:51")[0] == {"minute0": 60}


@pytest.mark.parametrize("option", ["--from", "--to"])
@pytest.mark.parametrize("text", ["23:48", "00:11", "2026-03-02 00:05", "@5"])
def test_a_time_outside_names_the_range(history, option, text):
    result = rig.dwell("report", history, option, text, env=ENV, check=False)
    assert result.returncode == 1
    assert "covers 2026-02-28 23:50:00 to 2026-03-01 00:10:00 CET" in result.stderr


@pytest.mark.parametrize("text", ["24:00", "10:6", "2026-02-30 10:00", "10:42 PST", "@", "@1e9"])
def test_what_is_no_time(history, text):
    result = rig.dwell("report", history, "--from", text, env=ENV, check=False)
    assert result.returncode == 2 and "--from takes a time" in result.stderr


def test_a_long_wait_has_its_clock_time(tmp_path):
    builder = Builder(tmp_path / "long.dwell")
    thread = builder.thread(1, "a", 1, "a")
    builder.spend(thread, 125, ("main",))
    builder.spend(thread, 3, ("main", "nap"), SLEEP)
    path = builder.finish(started_unix_ns=int(START.timestamp()) * 10**9).path
    assert "3.00 s 23:52:05" in rig.dwell("report", path, env=ENV).stdout


def test_a_paused_recording_has_no_clock(tmp_path):
    builder = Builder(tmp_path / "paused.dwell")
    builder.spend(builder.thread(1, "a", 1, "a"), 100, ("main",))
    recording = builder.finish(started_unix_ns=int(START.timestamp()) * 10**9, paused_ns=10**10)
    result = rig.dwell("report", recording.path, "--from", "22:51Z", check=False)
    assert result.returncode == 1 and "was paused" in result.stderr
    assert "2026" not in recording.report()


def test_files_far_from_the_window_are_not_opened(tmp_path):
    paths = [write_minute(tmp_path, minute).path for minute in range(MINUTES)]
    for far in (3, 15):
        paths[far].write_text("damaged")
    assert window(tmp_path, "--from", "10m", "--to", "11m") == ({"minute10": 60}, "")
    assert window(tmp_path)[1].count("left out") == 2


def test_a_folder_that_mixes_hosts_is_read_further_back(tmp_path):
    write_minute(tmp_path, 0, "a")
    write_minute(tmp_path, 1, "b", length=600)
    for minute in range(2, 15):
        write_minute(tmp_path, minute, "a")
    write_minute(tmp_path, 7, "c")
    assert window(tmp_path, "--from", "9m", "--to", "10m")[0] == {"minute1": 60, "minute9": 60}


def test_diff_of_two_windows(history):
    windows = ("--before", "23:52..23:53", "--after", "-1m..")
    rows = rig.dwell("diff", history, *windows, env=ENV).stdout.split("Paths")[0].splitlines()
    changes = {row.split()[-1]: row for row in rows if "significant" in row}
    assert set(changes) == {"minute2", "minute19"}
    assert "-60.0 s" in changes["minute2"] and "+60.0 s" in changes["minute19"]
    for wrong in (windows[:2], (*windows[:3], "10:00"), (*windows, "--from", 1)):
        assert rig.dwell("diff", history, *wrong, check=False).returncode == 2
