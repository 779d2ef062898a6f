"""How long a user waits: to start, to stop, and to export."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

from measure import MB, ROUNDS, Row, Series, cpu_seconds, holds_descriptor, interleave, timed

import rig
import synthetic

FORMATS = ("collapsed", "pstats", "pprof", "speedscope")
SAMPLES, THREADS, STACKS = 1_000_000, 512, 2000


def start(folder):
    seconds = interleave(
        dwell=lambda: timed(rig.DWELL, "record", "--", "true", cwd=folder)[0],
        perf=lambda: timed("perf", "record", "-o", "perf.data", "--", "true", cwd=folder)[0],
    )
    ratio = seconds["dwell"] / seconds["perf"]
    yield Row(
        "`record -- true`, start to exit",
        f"{seconds['dwell']:.2f} s: {ratio.median:.2f} of perf's",
        f"perf record {seconds['perf']:.2f} s",
        "at most half",
        ratio.median <= 0.5,
    )


def stop(folder):
    hz, samples = 4000, 10_000
    ours, theirs = folder / "stop.dwell", folder / "perf.data"

    def stop_when_full(process, pid):
        """By the target's CPU time, so that a busy machine gives both as many samples."""
        enough = cpu_seconds(pid) + samples / hz
        rig.wait_until(lambda: cpu_seconds(pid) >= enough)
        begun = time.monotonic()
        process.send_signal(signal.SIGINT)
        return begun

    def with_dwell(pid):
        collapsed = folder / "stop.collapsed"
        collapsed.unlink(missing_ok=True)
        command = (rig.DWELL, "record", "-F", hz, "-p", pid, "-o", ours, "-o", collapsed)
        with rig.background(*command, stderr=subprocess.STDOUT) as process:
            rig.read_line(process)
            begun = stop_when_full(process, pid)
            # The file gets its name once it is whole.
            while process.poll() is None and not collapsed.exists():
                time.sleep(0.001)
            elapsed = time.monotonic() - begun
            output = process.communicate()[0]
        assert process.returncode == 0, output
        assert "fibonacci" in collapsed.read_text()
        return elapsed

    def with_perf(pid):
        options = ("-e", "cpu-clock", "-F", hz, "--call-graph", "dwarf", "-o", theirs, "-p", pid)
        with rig.background("perf", "record", *options, stderr=subprocess.DEVNULL) as process:
            rig.wait_until(lambda: holds_descriptor(process.pid, "perf_event"))
            begun = stop_when_full(process, pid)
            process.wait()
        timed("perf", "script", "--no-inline", "-i", theirs)
        return time.monotonic() - begun

    with rig.background("/usr/bin/python3", Path(__file__).with_name("calling.py")) as target:
        rig.read_line(target)
        seconds = interleave(
            min(ROUNDS, 5), dwell=lambda: with_dwell(target.pid), perf=lambda: with_perf(target.pid)
        )
    faster = (seconds["perf"] / seconds["dwell"]).median
    our_size, their_size = ours.stat().st_size / MB, theirs.stat().st_size / MB
    yield Row(
        "From stop to a collapsed file, 10,000 samples of python3",
        f"{seconds['dwell']:.3f} s, {faster:.0f} times faster; {our_size:.2f} MB, "
        f"{their_size / our_size:.0f} times smaller",
        f"perf with DWARF, then perf script: {seconds['perf']:.2f} s, {their_size:.0f} MB",
        "10 times faster, 50 times smaller",
        faster >= 10 and their_size / our_size >= 50,
    )


def make_recording(path, samples=SAMPLES, threads=THREADS, stacks=STACKS):
    """Stacks 10 to 30 deep that branch off each other, from a fixed seed."""
    chance = random.Random(1)
    builder = synthetic.Builder(path)
    paths = [[f"function_{index}" for index in range(10)]]
    while len(paths) < stacks:
        trunk = chance.choice(paths)[: chance.randrange(8, 26)]
        paths.append(trunk + [f"function_{chance.randrange(stacks)}" for _ in range(5)])
    leaves = [builder.stack(frames) for frames in paths]
    ids = [builder.thread(1, "app", 1 + index, f"worker {index}") for index in range(threads)]
    tick, rounds = 10_000_000, samples // threads
    rows = (
        (thread, 2 * (turn & 1), turn * tick, tick, turn & 1, chance.choice(leaves), 0, 0)
        for turn in range(rounds)
        for thread in ids
    )
    builder.db.executemany("INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0)", rows)
    for turn in range(0, rounds, 100):
        half = min(100, rounds - turn) * tick // 2
        for thread in ids:
            builder.insert("ledger", thread, turn * tick, half, 0, half, 0, 50)
    builder.ends[0] = rounds * tick
    return builder.finish().path


def cost(*command):
    """CPU seconds, and peak memory in KB. A child of this process would inherit its peak."""
    with rig.background(
        "/usr/bin/time", "-f", "%M", *command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        output = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output
    return usage.ru_utime + usage.ru_stime, int(output.split()[-1])


def exporter(path, name):
    return lambda: cost(rig.DWELL, "report", "-q", path, "-f", name)


def export(folder):
    path = make_recording(folder / "million.dwell")
    runs = interleave(
        scan=lambda: cost(rig.BUILD / "bench/scan", path),
        **{name: exporter(path, name) for name in FORMATS},
    )
    seconds = {name: Series(run[0] for run in series) for name, series in runs.items()}
    ratios = {name: (seconds[name] / seconds["scan"]).median for name in FORMATS}
    yield Row(
        "Export of 1 million samples of 512 threads, CPU time against a scan",
        ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items()) + " times",
        f"a bare scan of the sample table {seconds['scan']:.3f} s",
        "at most 2 times",
        max(ratios.values()) <= 2,
    )


def window(folder):
    """Every minute is a copy of one, which the window's five have in a folder of their own too."""
    day, alone = folder / "day", folder / "alone"
    minute = make_recording(folder / "minute.dwell", samples=6000, threads=20, stacks=200)
    first = 1_772_323_200
    day.mkdir()
    alone.mkdir()
    for start in range(first, first + 86400, 60):
        path = day / time.strftime("%Y%m%dT%H%M%S.000Z-00000000.dwell", time.gmtime(start))
        shutil.copy(minute, path)
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as store:
            store.execute("PRAGMA synchronous = OFF")
            facts = {"started_unix_ns": start * 10**9, "duration_ns": 60 * 10**9}
            store.executemany("REPLACE INTO meta VALUES (?, ?)", facts.items())
        if 0 <= start - first - 43200 < 300:
            os.link(path, alone / path.name)
    noon = ("--from", "12:00Z", "--to", "12:05Z")
    seconds = interleave(
        day=lambda: timed(rig.DWELL, "report", day, *noon)[0],
        alone=lambda: timed(rig.DWELL, "report", alone)[0],
    )
    shutil.rmtree(day)
    ratio = (seconds["day"] / seconds["alone"]).median
    yield Row(
        "A five-minute window from a day's folder",
        f"{seconds['day']:.3f} s: {ratio:.2f} times",
        f"those five minutes alone {seconds['alone']:.3f} s",
        "at most twice",
        ratio <= 2,
    )


def growth(folder):
    base = {"samples": SAMPLES, "threads": THREADS, "stacks": STACKS}
    small = make_recording(folder / "small.dwell", **base)
    for grown in base:
        large = make_recording(folder / f"{grown}.dwell", **base | {grown: base[grown] * 10})
        times, memories = {}, {}
        for name in FORMATS:
            runs = interleave(
                min(ROUNDS, 3), small=exporter(small, name), large=exporter(large, name)
            )
            pairs = list(zip(runs["large"], runs["small"], strict=True))
            times[name] = Series(a[0] / b[0] for a, b in pairs).median
            memories[name] = Series(a[1] / b[1] for a, b in pairs).median
        large.unlink()
        slowest, largest = max(times, key=times.get), max(memories, key=memories.get)
        yield Row(
            f"Export at ten times the {grown} ({base[grown] * 10:,})",
            f"at worst {times[slowest]:.1f} times the time ({slowest}), "
            f"{memories[largest]:.1f} times the memory ({largest})",
            "none run",
            "at most 12 times",
            max(times[slowest], memories[largest]) <= 12,
        )
