"""What is checked alike of Ruby and PHP, whose workloads print their own stacks and clocks."""

import re
import signal
import socket
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig

HZ = 499
LABEL = re.compile(r"(.*) \((.*):(\d+)\)")
Frame = tuple[str, str, int]


def record(folder: Path, *command: object) -> rig.Recording:
    return rig.record(folder, "-F", HZ, "--", *command)


def named(name: str) -> re.Pattern[str]:
    return re.compile(f"^{re.escape(name)}( \\(|$)")


def told(recording: rig.Recording, word: str) -> list[str]:
    return re.findall(f"^{word} (.*)$", recording.stdout, re.MULTILINE)


def frame_of(label: str) -> Frame:
    """A built-in has no file or line."""
    parts = LABEL.fullmatch(label)
    return (parts[1], parts[2].rpartition("/")[2], int(parts[3])) if parts else (label, "", 0)


def true_stacks(recording: rig.Recording) -> set[tuple[Frame, ...]]:
    def parse(text: str) -> Frame:
        name, file, line = (*text.split("|"), "", "0")[:3]
        return (name, file, int(line))

    return {tuple(map(parse, line.split(";"))) for line in told(recording, "stack")}


def sleeping_stacks(recording: rig.Recording, sleep: str, builtins: Sequence[str]) -> set:
    """The language's frames that lead through `rest` to `sleep`. Each stack must be complete."""
    found = set()
    stacks = recording.stacks("--mode", "off-cpu", "--lines")
    for stack in stacks.under(re.compile(r"\brest \("), sleep):
        assert "[truncated]" not in stack
        frames = map(frame_of, stack[1 : stack.index(sleep)])
        found.add(tuple(f for f in frames if f[0] in builtins or re.search(r"\.(rb|php)", f[1])))
    return found


def assert_shares(recording: rig.Recording, light: str, heavy: str, leaf: str) -> None:
    stacks = recording.stacks("--mode", "cpu")
    for name, true in zip((light, heavy), told(recording, "spent")[0].split(), strict=True):
        rig.assert_sampled(stacks.time(named(name)), float(true), HZ, stolen=recording.stolen)
    working = stacks.under(named(heavy))
    assert working.time(named(leaf)) > 0.9 * working.time()
    assert working.time("[truncated]") <= 0.01 * working.time()


def assert_collections(recording: rig.Recording, scene: str, call: str) -> None:
    stacks = recording.stacks("--mode", "cpu")
    true = float(told(recording, "collected")[0])
    rig.assert_sampled(
        stacks.time(named(scene), named(call), "<GC>"), true, HZ, stolen=recording.stolen
    )
    assert stacks.time(re.compile(r"\bwork \("), "<GC>") == 0


def assert_compiles(recording: rig.Recording, scene: str) -> None:
    """The scene does little but parse and compile. A stripped Ruby shows only the latter."""
    running = recording.stacks("--mode", "cpu").time(named(scene))
    assert recording.json("--mode", "cpu")["activities"]["compile"] / 1e9 > running / 6 > 0


def assert_fresh_names(recording: rig.Recording, pattern: str, extra_lines: int) -> None:
    """The pattern gives the number in a function's name, and its line, which follows from that."""
    stacks = recording.stacks("--mode", "off-cpu")
    found = {(int(m[1]), int(m[2])) for s in stacks if (m := re.search(pattern, ";".join(s)))}
    assert len(found) >= 50
    assert all(line == number + extra_lines for number, line in found)


def assert_depths(recording: rig.Recording, name: str, sleep: str) -> None:
    """The workload sleeps 901 calls deep, and then 3001."""
    depths = {
        (sum(map(bool, map(named(name).search, stack))), "[truncated]" in stack)
        for stack in recording.stacks("--mode", "off-cpu").under(named(name), sleep)
    }
    assert depths == {(901, False), (1023, True)}


def attach(folder: Path, *command: object) -> rig.Stacks:
    """Records a program in namespaces of its own, once it is ready and waiting for input."""
    with rig.background(*rig.NAMESPACE, *command, stdin=subprocess.PIPE) as process:
        rig.read_line(process)
        child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        return rig.record(folder, "-p", child, "-d", "300ms").stacks()


def connect(path: Path) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(rig.TIMEOUT)
    rig.wait_until(lambda: client.connect_ex(str(path)) == 0, "the server")
    return client


def fetch(path: Path, request: bytes) -> None:
    with connect(path) as client:
        client.sendall(request)
        assert b"</li>" in b"".join(iter(lambda: client.recv(65536), b""))


def under_load(folder: Path, pid: int, path: Path, request: bytes, count: int) -> rig.Stacks:
    """Attaches to a server that has answered once, and records while four clients keep it busy."""
    fetch(path, request)
    recording = rig.Recording(folder / "server.dwell")
    command = (rig.DWELL, "record", "-F", HZ, "-o", recording.path, "-p", pid)
    with rig.background(*command, stderr=subprocess.STDOUT) as recorder:
        assert rig.read_line(recorder).startswith("dwell: recording")
        with ThreadPoolExecutor(4) as clients:
            list(clients.map(lambda _: fetch(path, request), range(count)))
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(rig.TIMEOUT) == 0
    return recording.stacks("--mode", "cpu")


def assert_server(stacks: rig.Stacks, own: re.Pattern[str]) -> None:
    """At least 99% of the time is in stacks that are complete, with every frame named."""
    faulty = re.compile(r"^\[(truncated|lost|unnamed .*)\]$")
    assert stacks.time() > 100 / HZ
    assert stacks.time(faulty) <= 0.01 * stacks.time()
    assert stacks.time(own) > 0.5 * stacks.time()
