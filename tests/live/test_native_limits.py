"""Each limit on stacks, names and symbol files holds, under a cap on memory and CPU time."""

import lzma
import os
import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest

import rig
import symbols_rig as sym

PLACES = rig.BUILD / "native/places-bfd"
HZ = 199
CAPS = ("prlimit", f"--data={256 << 20}", "--cpu=30")
TRUNCATED = "[truncated]"
MAX_DEPTH, MAX_STACK, MAX_NAME = 16384, 512 << 10, 4095


def record(folder, *command):
    return rig.record(folder, "-q", "-F", HZ, "--", *command, prefix=CAPS)


def on_cpu(recording, *frames):
    stacks = recording.stacks("--mode", "cpu", "--no-kernel").under(*frames)
    assert stacks
    return stacks


def test_recursion_within_the_limit_is_complete(tmp_path):
    stacks = on_cpu(record(tmp_path, PLACES, "recursion", 200, 16300), "spin_here")
    assert {(stack[1], stack.count("recur")) for stack in stacks} == {("_start", 16300)}


def test_deeper_recursion_keeps_its_inner_frames(tmp_path):
    for stack in on_cpu(record(tmp_path, PLACES, "recursion", 200, 30000), "spin_here"):
        assert stack[1] == TRUNCATED
        assert MAX_DEPTH - 5 <= stack.count("recur") < MAX_DEPTH


def test_a_stack_within_the_limit_is_complete(tmp_path):
    stacks = on_cpu(record(tmp_path, PLACES, "frames", 200, 120, 4000), "spin_here")
    assert {(stack[1], stack.count("descend")) for stack in stacks} == {("_start", 120)}


def test_a_larger_stack_keeps_its_inner_frames(tmp_path):
    for stack in on_cpu(record(tmp_path, PLACES, "frames", 200, 1000, 4000), "spin_here"):
        assert stack[1] == TRUNCATED
        assert stack.count("descend") == pytest.approx(MAX_STACK / 4000, abs=4)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return sym.build_c(tmp_path_factory.mktemp("original") / "program", "-g")


@pytest.fixture
def program(original, tmp_path):
    yield Path(shutil.copy(original, tmp_path / "program"))
    (tmp_path / "program").unlink()


@pytest.mark.parametrize(
    ("length", "shown"),
    [(MAX_NAME - 1, "h" * (MAX_NAME - 1)), (1_000_000, "h" * (MAX_NAME - 3) + "…")],
    ids=["within", "past"],
)
def test_a_long_name_is_cut_and_marked(tmp_path, program, length, shown):
    (tmp_path / "names").write_text(f"hot {'h' * length}\n")
    rig.run("objcopy", f"--redefine-syms={tmp_path / 'names'}", program)
    on_cpu(record(tmp_path, program, 0.2), "main", "outer", shown)


def append_section(program, name, contents, size=0, compressed=False):
    """Points a section at the file's end, where it holds `contents` and then a hole."""
    header, offset = sym.sections(program)[name].header, program.stat().st_size
    size = max(size, len(contents))
    sym.overwrite(program, offset, contents)
    sym.overwrite(program, header + 8, struct.pack("<4Q", 0x800 * compressed, 0, offset, size))
    os.truncate(program, offset + size)


def packed_zeroes(claimed_size):
    return struct.pack("<IIQQ", 1, 0, claimed_size, 1) + zlib.compress(bytes(20 << 20))


@pytest.mark.parametrize(
    ("section", "contents", "size", "cause"),
    [
        (".symtab", None, 64 << 30, "size limits"),
        (".debug_info", None, 64 << 30, "size limits"),
        (".debug_info", None, 1 << 30, "damaged"),
        (".debug_info", 64 << 30, 0, "size limits"),
        (".debug_info", 1000, 0, "damaged"),
    ],
    ids=["symbols", "dwarf", "empty dwarf", "packed dwarf", "dwarf that unpacks to more"],
)
def test_a_huge_section_costs_one_warning(tmp_path, program, section, contents, size, cause):
    packed = packed_zeroes(contents) if contents else b""
    append_section(program, section, packed, size, compressed=bool(packed))
    recording = record(tmp_path, program, 0.2)
    on_cpu(recording, "__libc_start_call_main", "main", "outer", "hot")
    assert len(re.findall(rf"{program}: .*{cause}", recording.stderr)) == 1, recording.stderr


def test_mini_debug_info_that_unpacks_without_end(tmp_path, program):
    start = sym.functions(program)["hot"].start
    (tmp_path / "mini").write_bytes(lzma.compress(bytes(65 << 20), preset=0))
    rig.run("objcopy", "-S", f"--add-section=.gnu_debugdata={tmp_path / 'mini'}", program)
    recording = record(tmp_path, program, 0.2)
    on_cpu(recording, "__libc_start_call_main", f"[program+{start:#x}]")
    assert len(re.findall(rf"{program}: .*size limits", recording.stderr)) == 1


@pytest.mark.parametrize(
    ("make_map", "cause"),
    [
        ('truncate -s 64G "$map"', "size limits"),
        ('truncate -s 500M "$map"', "damaged"),
        ('yes 1000 10 name | head -n 1100000 >"$map"', "size limits"),
        ('mkfifo "$map"', "not a regular file"),
        ('mknod "$map" c 1 5', "not a regular file"),
    ],
    ids=["huge", "one line", "too many lines", "fifo", "device"],
)
def test_a_bad_perf_map_costs_one_warning(tmp_path, make_map, cause):
    # The program is opened first, since the new /tmp may hide it.
    script = f"""
        exec 3<{PLACES}; mount -t tmpfs none /tmp; map=/tmp/perf-$$.map
        {make_map}; exec /proc/self/fd/3 generated 200"""
    recording = record(tmp_path, "unshare", "--mount", "sh", "-ec", script)
    on_cpu(recording, "main", "[JIT code]", "spin_here")
    assert len(re.findall(rf"perf map .*{cause}", recording.stderr)) == 1, recording.stderr
