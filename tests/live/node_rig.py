"""Copies of the machine's own Node, which is one static binary, and V8's own stacks as truth."""

import collections
import itertools
import json
import re
import shutil
import struct
from collections.abc import Iterable
from pathlib import Path

import rig

VERSION = "_ZN2v88internal7Version6"
FRAME = re.compile(r"(.*) \((.*?(?:\.[mc]?js|node:[^:]*))(?::(\d+))?\)")

Frames = tuple[tuple[str, int], ...]


def named(name: str) -> re.Pattern[str]:
    return re.compile(rf"^{re.escape(name)} \(")


def on_cpu(recording: rig.Recording, *view: str) -> rig.Stacks:
    return recording.stacks("--mode", "cpu", "--no-kernel", *view)


def from_round(frames: list[tuple[str, int]]) -> Frames:
    """The part of a stack from round() inwards. The last frame's line is wherever it had got to."""
    own = frames[[name for name, _ in frames].index("round") :]
    return (*own[:-1], (own[-1][0], 0))


def assert_agrees_with_error_stack(recording: rig.Recording, *view: str) -> None:
    """For a recording of calls.mjs, with what that printed."""
    told = [[tuple(frame) for frame in stack] for stack in json.loads(recording.stdout)]
    truth = {from_round([frame for frame in stack if frame[1]]) for stack in told}
    found: dict[Frames, float] = collections.defaultdict(float)
    stacks = on_cpu(recording, "--lines", *view)
    for stack, seconds in stacks.under(named("round")).items():
        frames = [(m[1], int(m[3] or 0)) for m in map(FRAME.fullmatch, stack) if m]
        if not any(name == "tell" for name, _ in frames):
            found[from_round(frames)] += seconds

    def names(frames: Frames) -> tuple[str, ...]:
        return tuple(name for name, _ in frames)

    def calls(stacks: Iterable[Frames]) -> set[tuple[str, str]]:
        return {call for frames in stacks for call in itertools.pairwise(names(frames))}

    total = sum(found.values())
    # Not whole stacks: V8 gives an epilogue the place of the inlined code that lies before it.
    assert not calls(found) - calls(truth)
    assert {names(each)[-2] for each in found if each[1:]} >= {"Order", "tax", "descend", "größen"}
    assert sum(found[frames] for frames in truth) >= 0.99 * total, set(found) - truth
    whole = stacks.time("node::Start", named("main"), named("round"))
    assert whole >= 0.99 * stacks.time(named("mix")) > 0
    assert stacks.time(named("round"), "sort", named("compare")) == stacks.time(named("compare"))


def copy_of_node(folder: Path) -> Path:
    return Path(shutil.copy(shutil.which("node"), folder / "node"))


def future_node(folder: Path) -> Path:
    """One whose V8 dwell doesn't know: its minor version's symbol leads to its build number."""
    node = copy_of_node(folder)
    symbols = rig.run("nm", "-D", node).stdout
    minor, build = (
        struct.pack("<QQ", int(symbols.partition(f" D {VERSION}{name}_E")[0][-16:], 16), 4)
        for name in ("minor", "build")
    )
    with node.open("r+b") as file:
        file.seek(file.read(16 << 20).index(minor))
        file.write(build)
    return node
