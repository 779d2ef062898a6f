"""What objects and causes cost: in a recording's size, and in reading it."""

import contextlib
import random
import sqlite3

from measure import Row, Series, interleave
from turnaround import SAMPLES, cost

import rig
import synthetic

TICK = 10_000_000
TEAMS, READERS = 32, 14
FUTEX, SOCKET = 7, 4
THREAD, TIMER = 1, 3


def make_recording(path, samples):
    """Teams of readers queue for a lock, whose holder calls a server, which runs and sleeps."""
    chance = random.Random(1)
    builder = synthetic.Builder(path)

    def stacks(*leaf):
        trunk = [f"function_{index}" for index in range(10)]
        return [builder.stack([*trunk, f"caller_{index}", *leaf]) for index in range(8)]

    locking = stacks("pthread_mutex_lock", "futex_wait_[k]")
    calling, sleeping = stacks("read", "tcp_recvmsg_[k]"), stacks("do_nanosleep_[k]")
    running = stacks("compute")
    on_lock = builder.intern("cause", FUTEX, THREAD, "lock", "")
    on_socket = builder.intern("cause", SOCKET, THREAD, "tcp 127.0.0.1:80", "")
    by_timer = builder.intern("cause", 0, TIMER, "", "")
    teams = [
        [builder.thread(100 * team, "app", 100 * team + n, "worker") for n in range(READERS + 2)]
        for team in range(1, TEAMS + 1)
    ]
    rounds = samples // (TEAMS * (READERS + 3))

    def rows():
        for start in range(0, rounds * 4 * TICK, 4 * TICK):
            for server, holder, *readers in teams:
                end = start + 3 * TICK
                yield server, 0, start + TICK // 2, TICK, 0, chance.choice(running), 0, 0
                yield server, 2, start + TICK, 2 * TICK, 1, chance.choice(sleeping), 0, by_timer
                yield holder, 2, start, 3 * TICK, 1, chance.choice(calling), server, on_socket
                for place, (waker, reader) in enumerate(
                    zip([holder, *readers], readers, strict=False), 1
                ):
                    length = end + 1000 * place - start
                    yield reader, 2, start, length, 1, chance.choice(locking), waker, on_lock

    builder.db.executemany("INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?, 0)", rows())
    for thread in (thread for team in teams for thread in team):
        builder.insert("ledger", thread, 0, rounds * TICK, 0, 3 * rounds * TICK, 0, rounds)
        builder.ends[thread] = 4 * rounds * TICK
    return builder.finish().path


def explain(folder):
    whole = make_recording(folder / "whole.dwell", SAMPLES)
    half = make_recording(folder / "half.dwell", SAMPLES // 2)

    def export(path, *view):
        return lambda: cost(rig.DWELL, "report", "-q", path, "-f", "collapsed", *view)

    runs = interleave(
        plain=export(whole), causes=export(whole, "--causes"), half=export(half, "--causes")
    )
    seconds = {name: Series(run[0] for run in series) for name, series in runs.items()}
    ratio = (seconds["causes"] / seconds["plain"]).median
    growth = (seconds["causes"] / seconds["half"]).median
    yield Row(
        "`--causes` on 1 million samples, chains three deep, CPU time",
        f"{ratio:.1f} times a plain export; {growth:.1f} times that of half as many",
        f"plain {seconds['plain']:.2f} s",
        "3 times; about 2",
        ratio <= 3 and growth <= 2.5,
    )


def packed_size(path, script=""):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as store:
        store.executescript(f"{script}; VACUUM")
    return path.stat().st_size


def size(folder):
    without = """
        CREATE TABLE plain AS
            SELECT thread, state, time_ns, weight_ns, flags, stack, waker, 0 FROM sample;
        DROP TABLE sample; DROP TABLE cause
    """
    works = {
        "short waits": ("convoy", "mutex", 2),
        "long waits": ("convoy", "mutex", 20),
        "three processes": ("tiers", "tcp", "burn", 2000),
    }
    added = {}
    for name, words in works.items():
        path = rig.record(folder, "-F", 999, "--", rig.workload("causes"), *words).path
        added[name] = (packed_size(path) / packed_size(path, without) - 1) * 100
    yield Row(
        "What objects and causes add to a recording's size",
        ", ".join(f"{name} {percent:.0f}%" for name, percent in added.items()),
        "",
        "at most 20%",
        max(added.values()) <= 20,
    )
