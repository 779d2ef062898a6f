"""How much slower a native program runs."""

import contextlib
import itertools
import os
import re
import socket
import statistics
import subprocess
import time
from pathlib import Path

from measure import (
    EARLIER,
    PEERS,
    ROUNDS,
    Row,
    beside,
    dwell,
    earlier,
    floor,
    offcputime,
    peer,
    percent_slower,
    served,
    with_and_without,
)

import rig

# dwell reads symbols in its first moments, on another CPU, and shares this one's caches.
SETTLE = 0.7
RUSH_LINES = 20


def added_by(results):
    return {name: profiled - alone for name, (profiled, alone) in results.items()}


def switch(folder):
    with served(rig.workload("ping_pong")) as (target, ask), rig.background("sleep", 1e6) as other:

        @contextlib.contextmanager
        def in_a_rush(pid):
            """dwell takes a moment to see that the CPU switches fast, and to drop its backstop."""
            with dwell(folder, "-p", pid, settle=SETTLE):
                ask(RUSH_LINES)
                yield

        def tenth(results):
            added = added_by(results)
            return (added["dwell"] - added["offcputime"] / 10).at_most(0)

        inside = with_and_without(
            lambda: ask(3),
            2 * ROUNDS,
            tenth,
            dwell=lambda: in_a_rush(target.pid),
            offcputime=lambda: offcputime(target.pid),
            earlier_build=earlier(folder, "-p", target.pid, settle=SETTLE),
        )
        added = added_by(inside)
        yield Row(
            f"Pinned pipe ping-pong, {inside['dwell'][1]:.0f} ns a switch",
            f"adds {added['dwell']:.0f} ns: "
            f"1/{added['offcputime'].median / added['dwell'].median:.1f} of offcputime's",
            beside(added, ".0f", " ns"),
            "at most 1/10",
            tenth(inside),
        )
        base, most = ("earlier_build", 0.7) if EARLIER else ("empty_programs", 1.3)

        def cheaper(results):
            added = added_by(results)
            return (added["dwell"] - added[base] * most).at_most(0)

        outside = with_and_without(
            lambda: ask(3),
            2 * ROUNDS,
            cheaper,
            dwell=lambda: in_a_rush(other.pid),
            empty_programs=lambda: floor("hooks"),
            earlier_build=earlier(folder, "-p", other.pid, settle=SETTLE),
        )
    added = added_by(outside)
    yield Row(
        "The same, when it is not the target",
        f"adds {added['dwell']:.0f} ns: {added['dwell'].median / added[base].median:.2f} times",
        beside(added, ".0f", " ns"),
        f"at most {most} times the {base.replace('_', ' ')}",
        cheaper(outside),
    )


def listen_on_loopback(server):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    for setting in (("bind", "127.0.0.1"), ("port", port)):
        assert rig.run("redis-cli", "-s", server.socket, "config", "set", *setting).stdout == "OK\n"
    return port


def redis(folder):
    """Left to the scheduler, the two change places, and a request's time with them threefold."""
    first, *_, last = sorted(os.sched_getaffinity(0))
    with rig.redis_server(folder) as server:
        os.sched_setaffinity(server.pid, {last})
        tcp = ("-h", "127.0.0.1", "-p", listen_on_loopback(server))
        for cpu, address, place in (
            (first, tcp, "on another CPU"),
            (last, tcp, "on the same CPU"),
            (last, ("-s", server.socket), "on the same CPU, by a Unix socket"),
        ):
            client = ("redis-benchmark", *address, "-c", 1, "-n", 10**9, "-t", "set", "-q")
            with rig.background("taskset", "-c", cpu, *client, stdout=subprocess.DEVNULL):
                row = redis_row(folder, server.pid, place)
            yield row


def seconds_a_request(pid):
    """The median of several moments. The server makes one write for each reply."""
    marks = []
    for _ in range(10):
        time.sleep(0.01)
        writes = re.search(r"syscw: (\d+)", Path(f"/proc/{pid}/task/{pid}/io").read_text())[1]
        marks.append((time.monotonic(), int(writes)))
    rates = ((b[1] - a[1]) / (b[0] - a[0]) for a, b in itertools.pairwise(marks))
    return 1 / statistics.median(rates)


def redis_row(folder, pid, place):
    runs = []

    @contextlib.contextmanager
    def with_dwell():
        with dwell(folder, "-p", pid, settle=SETTLE) as run:
            runs.append(run)
            yield

    def perf():
        event = ("-e", "context-switches", "-c", 1, "--call-graph", "dwarf")
        output = ("-o", folder / "perf.data")
        return peer("perf", "record", *event, *output, "-p", pid, holding="perf_event")

    times = with_and_without(
        lambda: seconds_a_request(pid),
        2 * ROUNDS,
        lambda times: percent_slower(*times["dwell"]).at_most(2.5),
        dwell=with_dwell,
        earlier_build=earlier(folder, "-p", pid, settle=SETTLE),
        empty_programs=PEERS and (lambda: floor("hooks")),
        offcputime=PEERS and (lambda: offcputime(pid)),
        perf_with_DWARF_stacks=PEERS and perf,
    )
    slower = {name: percent_slower(*pair) for name, pair in times.items()}
    lost = sum(run.lost() for run in runs)
    return Row(
        f"redis-server under one client {place}, {times['dwell'][1] * 1e6:.0f} µs a request",
        f"{slower['dwell']:.1f}% slower, {lost} samples lost",
        beside(slower, ".1f", "%"),
        "at most 2.5%, nothing lost",
        not lost and slower["dwell"].at_most(2.5),
    )


def loop(folder):
    with served(rig.workload("watch_clock")) as (target, ask):

        def taken():
            # Each moment holds ten ticks. Whatever else the machine does only ever adds to it.
            return ask(20, lambda shares: statistics.quantiles(shares, n=4)[0]) * 100

        def near_floor(results):
            added = added_by(results)
            return (added["dwell"] - added["an_empty_sampler"] * 1.15).at_most(0)

        shares = with_and_without(
            taken,
            2 * ROUNDS,
            near_floor,
            dwell=lambda: dwell(folder, "-F", 999, "-p", target.pid, settle=SETTLE),
            an_empty_sampler=lambda: floor(999),
            earlier_build=earlier(folder, "-F", 999, "-p", target.pid, settle=SETTLE),
        )
    added = added_by(shares)
    ratio = added["dwell"].median / added["an_empty_sampler"].median
    yield Row(
        "CPU-bound loop at 999 Hz",
        f"{added['dwell']:.2f}% slower: {ratio:.2f} times the floor",
        beside(added, ".2f", "%"),
        "at most 1.15 times",
        near_floor(shares),
    )
