"""What is checked alike of Ruby and PHP, whose workloads print their own stacks and clocks."""

import re
import subprocess
from collections.abc import Sequence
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
    """The language's frames that lead to `sleep`. Every such stack must be complete."""
    found = set()
    for stack in recording.stacks("--mode", "off-cpu", "--lines").under(sleep):
        assert "[truncated]" not in stack
        frames = map(frame_of, stack[1 : stack.index(sleep)])
        found.add(tuple(f for f in frames if f[0] in builtins or f[2]))
    return found


def assert_shares(recording: rig.Recording, light: str, heavy: str, leaf: str) -> None:
    stacks = recording.stacks("--mode", "cpu")
    for name, true in zip((light, heavy), told(recording, "spent")[0].split(), strict=True):
        rig.assert_sampled(stacks.time(named(name)), float(true), HZ)
    working = stacks.under(named(heavy))
    assert working.time(named(leaf)) > 0.9 * working.time()
    assert working.time("[truncated]") <= 0.01 * working.time()


def assert_collections(recording: rig.Recording, scene: str, call: str) -> None:
    stacks = recording.stacks("--mode", "cpu")
    true = float(told(recording, "collected")[0])
    rig.assert_sampled(stacks.time(named(scene), named(call), "<GC>"), true, HZ)
    assert stacks.time(re.compile("#heavy|::heavy"), "<GC>") == 0


def activity_seconds(recording: rig.Recording, name: str) -> float:
    found = [each for each in recording.json()["activities"] if each["name"] == name]
    return sum(sum(each["ns"].values()) for each in found) / 1e9


def assert_depths(recording: rig.Recording, name: str, sleep: str) -> None:
    """The workload sleeps 901 calls deep, and then 3001."""
    depths = {
        (sum(map(bool, map(named(name).search, stack))), "[truncated]" in stack)
        for stack in recording.stacks("--mode", "off-cpu").under(named(name), sleep)
    }
    assert depths == {(901, False), (1023, True)}


def attach(folder: Path, *command: object) -> rig.Stacks:
    """Records a program from when it says that it is ready, and waits for input."""
    with rig.background(*command, stdin=subprocess.PIPE) as process:
        rig.read_line(process)
        return rig.record(folder, "-p", process.pid, "-d", "300ms").stacks()


def with_bytes_changed(source: Path, copy: Path, old: bytes, new: bytes) -> Path:
    contents = source.read_bytes()
    assert old in contents
    copy.write_bytes(contents.replace(old, new))
    copy.chmod(0o755)
    return copy


def assert_server(stacks: rig.Stacks, own: re.Pattern[str]) -> None:
    """At least 99% of the time is in stacks that are complete, with every frame named."""
    faulty = re.compile(r"^\[(truncated|lost|unnamed .*)\]$")
    assert stacks.time() > 0.3
    assert stacks.time(faulty) <= 0.01 * stacks.time()
    assert stacks.time(own) > 0.3 * stacks.time()
