"""A full folder's history is thinned. The test fills the monitor's files with a known truth."""

import os
import shutil
import time

import pytest

import monitoring
import rig
from synthetic import CPU, RUNQUEUE, SLEEP, Builder

MINUTES, TICK = 6, 0.01
# Four to a round, so that keeping every fourth sample would keep only one of them.
ROUND = (("hot", CPU), ("hot", CPU), ("warm", CPU), ("cool", CPU), ("nap", SLEEP))
ROUNDS = round(60 / TICK / len(ROUND))
# So many tasks wait in a minute's first second, twice as many in its next, and so on.
TASKS = (("fetch", SLEEP, "network", 5), ("fetch", SLEEP, "timer", 2), ("parse", RUNQUEUE, "", 1))


def fill(path, start_ns, folder):
    """In place, since the monitor knows its files by their inodes."""
    builder = Builder(folder / "minute")
    busy, idle = (builder.thread(1, "app", tid, name) for tid, name in ((1, "busy"), (2, "idle")))
    for _ in range(ROUNDS):
        for name, state in ROUND:
            builder.spend(busy, TICK, ("main", name), state)
    builder.spend(idle, 60, ("main", "forever"), SLEEP)
    task = builder.insert("task", None, 1, 0, 0, "job", "")
    for second in range(60):
        for name, state, reason, count in TASKS:
            times = (second * 10**9, 10**9, count * (second + 1) * 10**9)
            builder.insert("census", task, builder.stack(("job", name)), state, *times, 8, reason)
    builder.finish(started_unix_ns=start_ns, frequency_hz=100)
    shutil.copyfile(builder.path, path)
    builder.path.unlink()


def test_old_history_is_thinned_without_bias(tmp_path):
    folder = tmp_path / "history"
    with rig.background("sleep", "inf") as sleeper:
        target = ("-p", sleeper.pid, "--rotate", "1s")
        with monitoring.monitor(folder, *target) as monitor:
            rig.wait_until(lambda: len(monitor.files()) >= MINUTES)
            monitor.stop()
        old, start = monitor.files()[:MINUTES], int(time.time()) - 3600
        for minute, path in enumerate(old):
            fill(path, (start + 60 * minute) * 10**9, tmp_path)
            os.utime(path, (start + 60 * minute + 60,) * 2)
        history = rig.Recording(folder)
        before = history.json("-p", 1)
        minute_size = old[0].stat().st_size
        size = sum(path.stat().st_size for path in folder.iterdir())
        with monitoring.monitor(folder, *target, "--max-size", f"{size * 8 // 5}B") as monitor:
            rig.wait_until(lambda: not old[1].exists())
            assert "warning" not in monitor.stop()

    after = history.json("-p", 1)
    assert after["frequency_hz"] <= 25 and any("thinned" in x for x in after["quality"]["remarks"])
    for key in ("started_unix_ns", "cpu_ns", "sleep_ns", "switches"):
        assert after[key] == before[key]
    stacks = history.stacks("-p", 1)
    assert stacks.time("forever") == pytest.approx(60 * MINUTES)
    for name, share in {"hot": 2, "warm": 1, "cool": 1, "nap": 1}.items():
        rig.assert_sampled(
            stacks.time(name), share * TICK * ROUNDS * MINUTES, after["frequency_hz"]
        )

    tasks = history.stacks("--tasks", "-p", 1)
    for name, _, reason, count in TASKS:
        true = count * sum(range(1, 61)) * MINUTES
        assert tasks.time("job", name, f"[{reason or 'ready'}]") == pytest.approx(true)

    thinned = monitor.files()[0]
    [(rows, reads)] = rig.Recording(thinned).query("SELECT count(*), sum(reads) FROM census")
    seconds = round(rig.Recording(thinned).meta("duration_ns") / 60e9) * 60
    assert reads == 8 * len(TASKS) * seconds
    assert rows <= len(TASKS) * seconds / 2
    assert thinned.stat().st_size < minute_size
    assert thinned.stat().st_mtime < start + 60 * MINUTES + 1
    waits = "SELECT weight_ns FROM sample JOIN thread ON thread.id = thread WHERE name = 'idle'"
    assert rig.Recording(thinned).query(waits) == [(rig.Recording(thinned).meta("duration_ns"),)]
    assert rig.Recording(thinned).meta("duration_ns") >= 120e9
