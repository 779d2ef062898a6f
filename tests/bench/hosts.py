"""dwell on a host with many kinds of server, and on a machine far larger than this one."""

import contextlib
import os
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from footprint import crowd, thread_seconds
from measure import (
    MB,
    ROUNDS,
    Row,
    cpu_seconds,
    dwell,
    memory_mb,
    percent_slower,
    with_and_without,
    with_children,
)

import monitoring
import rig
from steering import AS_NOBODY, NOBODY

SERVERS = Path(__file__).with_name("servers")
NODE = """require("http").createServer((_, reply) =>
    reply.end(JSON.stringify([...Array(1000).keys()]))).listen(process.argv[1], "127.0.0.1")"""
NGINX = """daemon off; pid {0}/nginx.pid; error_log /dev/null; events {{}}
    http {{ access_log off; server {{ listen 127.0.0.1:{1}; return 200 "hello"; }} }}"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
WINDOW = 20
# Until then dwell is still meeting most of the code for the first time.
SETTLE = 4
# Snapshots a second at most, by default: 256 CPUs' ticks, and both budgets for waits.
LARGE_RATE = 256 * 99 + 16_000 + 32_000
# Each forks so many children, which sleep two seconds at a time, some calls deep.
FORKERS = {
    ("/usr/bin/python3", "-c"): (
        "import os, time\ndef nap(n): nap(n - 1) if n else time.sleep(2)\n"
        "for i in range(600):\n  time.sleep(0.003)\n  if not os.fork():\n"
        "    while True: nap(i % 20)\nprint(flush=True); time.sleep(1e6)"
    ),
    ("ruby", "-e"): (
        "def nap(n) = n > 0 ? nap(n - 1) : sleep(2)\n"
        "200.times { |i| sleep 0.01; fork { loop { nap(i % 20) } } }; puts; $stdout.flush; sleep"
    ),
    ("php", "-r"): (
        "function nap($n) { $n ? nap($n - 1) : sleep(2); }"
        "for ($i = 0; $i < 200; $i++) { usleep(10000); if (!pcntl_fork()) for (;;) nap($i % 20); }"
        'echo "\\n"; sleep(1000000);'
    ),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def servers(folder):
    """Yields the servers' pids, and a command that keeps each busy."""
    rig.run("go", "build", "-o", folder / "server", SERVERS / "server.go")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with contextlib.ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.chown(data, NOBODY, NOBODY)
        rig.run(*AS_NOBODY, programs / "initdb", "--no-sync", "-U", "bench", data, cwd=data)
        ports = [free_port() for _ in range(6)]
        (folder / "nginx.conf").write_text(NGINX.format(folder, ports[0]))
        commands = (
            ("nginx", "-c", folder / "nginx.conf"),
            ("/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1", "-d", SERVERS, ports[1]),
            ("java", "-Xmx128m", SERVERS / "Server.java", ports[2]),
            ("node", "-e", NODE, ports[3]),
            (folder / "server", ports[4]),
            (
                *AS_NOBODY,
                programs / "postgres",
                "-D",
                data,
                "-k",
                data,
                "-h",
                "127.0.0.1",
                "-p",
                ports[5],
            ),
        )
        pids = [
            stack.enter_context(rig.background(*each, cwd=data, **QUIET)).pid for each in commands
        ]
        rig.wait_until(lambda: all(map(is_listening, ports)), "the servers")
        pgbench = (programs / "pgbench", "-h", data, "-p", ports[5], "-U", "bench", "postgres")
        rig.wait_until(lambda: rig.run(*pgbench, "-i", check=False).returncode == 0)
        loads = [("wrk", "-t1", "-c2", "-d1h", f"http://127.0.0.1:{port}/") for port in ports[:5]]
        yield pids, [*loads, (*pgbench, "-S", "-T", 3600)]


def requests_of(pid):
    """wrk writes once for each request. pgbench's sends don't count, but its waits do."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    if (tasks[0] / "comm").read_text() == "pgbench\n":
        return int(
            re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", (tasks[0] / "status").read_text())[1]
        )
    return int(re.search(r"syscw: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


@contextlib.contextmanager
def loaded(folder):
    """Yields the servers' pids as one word, and the clients'."""
    with servers(folder) as (pids, loads), contextlib.ExitStack() as stack:
        clients = [stack.enter_context(rig.background(*each, **QUIET)).pid for each in loads]
        time.sleep(10)
        yield ",".join(map(str, pids)), clients


def own_costs(pid):
    """Percent of a core from now until a monitor's next file has been closed, and MB."""
    own, seconds = with_children(pid), WINDOW + 1
    cpu = sum(map(cpu_seconds, own))
    time.sleep(seconds)
    return (sum(map(cpu_seconds, own)) - cpu) / seconds * 100, sum(map(memory_mb, own))


def mixed(folder):
    with loaded(folder) as (pids, clients):

        def seconds_a_request():
            before, start = list(map(requests_of, clients)), time.monotonic()
            time.sleep(1)
            counts = [requests_of(pid) - count for pid, count in zip(clients, before, strict=True)]
            return (time.monotonic() - start) / statistics.geometric_mean(counts)

        @contextlib.contextmanager
        def monitored():
            with monitoring.monitor(Path(tempfile.mkdtemp(dir=folder)), "-p", pids) as monitor:
                time.sleep(SETTLE)
                yield
                monitor.stop()

        recorded = partial(dwell, folder, "-p", pids, settle=SETTLE)
        times = with_and_without(seconds_a_request, 2 * ROUNDS, record=recorded, monitor=monitored)
        with recorded(settle=WINDOW) as run:
            costs = {"record": own_costs(run.process.pid)}
        history = folder / "history"
        with monitoring.monitor(history, "-p", pids, "--rotate", f"{WINDOW}s") as monitor:
            time.sleep(WINDOW)
            costs["monitor"] = own_costs(monitor.process.pid)
            monitor.stop()
    files = {"record": run.recording, "monitor": rig.Recording(sorted(history.glob("*.dwell"))[1])}
    for command, (percent, memory) in costs.items():
        seconds = files[command].meta("duration_ns") / 1e9
        in_all = percent + files[command].meta("bpf_cpu_ns") / seconds / 1e7
        slower = percent_slower(*times[command])
        yield Row(
            f"`{command}` of nginx, PostgreSQL, Python, Java, Node and Go, with every CPU busy",
            f"{slower:.1f}% slower; {in_all:.1f}% of a core, {memory:.0f} MB; "
            f"{files[command].path.stat().st_size / MB:.1f} MB for {seconds:.0f} s",
            "none run",
            "at most 1% slower, 1% of a core and 100 MB",
            in_all <= 1 and memory <= 100 and slower.at_most(1),
        )


def large(folder):
    """The servers are kept busy only until their snapshots are in hand, to leave dwell the CPUs."""
    after = 12
    os.environ.update(BENCH_RATE=str(LARGE_RATE), BENCH_AFTER=str(after))
    with contextlib.ExitStack() as stack:
        pids, loads = stack.enter_context(servers(folder))
        forkers = [stack.enter_context(rig.background(*run, text)) for run, text in FORKERS.items()]
        for process in forkers:
            rig.read_line(process)
        pids += [process.pid for process in forkers]
        pids.append(stack.enter_context(crowd("processes", 4000, 4000, 0)).split(",")[0])
        path = folder / "large.dwell"
        command = (
            rig.BUILD / "bench/amplified",
            "record",
            "--buffer-size=256M",  # as on such a machine
            "-o",
            path,
            "-p",
            ",".join(map(str, pids)),
        )
        process = stack.enter_context(rig.background(*command, stderr=subprocess.STDOUT))
        with contextlib.ExitStack() as clients:
            for load in loads:
                clients.enter_context(rig.background(*load, **QUIET))
            time.sleep(after - 4)
        time.sleep(6)
        before, start = thread_seconds(process.pid), time.monotonic()
        time.sleep(WINDOW - 4)
        used = {
            name: (seconds - before.get(name, 0)) / (time.monotonic() - start)
            for name, seconds in thread_seconds(process.pid).items()
        }
        memory = sum(map(memory_mb, with_children(process.pid)))
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=rig.TIMEOUT)[0]
    sent, lost, kept, ns = map(int, re.search(r"amplified (\d+) (\d+) (\d+) (\d+)", said).groups())
    report = rig.Recording(path).json()
    lost += report["losses"].get("samples", 0)
    memory -= kept / MB
    yield Row(
        f"Real snapshots of {len(report['processes']):,} processes,"
        f" replayed at {sent / ns * 1e9:,.0f} a second",
        f"{lost} lost for room, {report['losses'].get('switches', 0)} to hooks that the kernel"
        f" skipped; the reader {used['dwell-reader']:.0%} busy,"
        f" the scribe {used['dwell-scribe']:.0%}; {memory:.0f} MB",
        "none run",
        "nothing lost, under 500 MB",
        not lost and memory < 500,
    )
