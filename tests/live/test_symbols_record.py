"""Names in real recordings of compiled programs."""

import math
import os
import re
import sys

import pytest

import rig
import symbols_rig as sym

pytestmark = pytest.mark.real_machine

HZ = 999
SECONDS = 0.25
CHAIN = ("main", "outer", "hot")
# A child's peak starts at its parent's size, so the parent must be smaller than pytest.
PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
TIMES_CONSTRUCTORS = r"""
#include <stdio.h>
#include <time.h>
static clock_t start;
__attribute__((constructor(101))) static void first(void) { start = clock(); }
int main(void) { printf("time hot %ld\n", (clock() - start) * 1000); }"""


def record(folder, *command):
    return rig.record(folder, "-F", HZ, "--", rig.workload("count_switches"), *command)


def cpu_stacks(recording, *view):
    return recording.stacks("--mode", "cpu", "--no-kernel", "--comm", "^(?!count_switches)", *view)


def assert_hot(recording, *chain):
    stacks, true = cpu_stacks(recording), recording.measured["hot"]
    # Each switch starts a stretch on a CPU.
    switches = re.search(r"^switches (\d+)$", recording.stdout, re.MULTILINE)
    stretches = int(switches[1]) + 1 if switches else math.inf
    rig.assert_sampled(stacks.time(*chain), true, HZ, stretches, recording.stolen)
    assert stacks.time("[truncated]", *chain) == 0, stacks


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("layout", ["-pie", "-no-pie", "-static"])
def test_every_linker_gives_the_same_names(tmp_path, linker, layout):
    program = sym.build_c(tmp_path / "program", *sym.use_linker(linker), layout)
    assert_hot(record(tmp_path, program, SECONDS), "_start", "__libc_start_main", *CHAIN)


@pytest.mark.parametrize("layout", ["-pie", "-static"])
def test_musl_gives_the_same_names(tmp_path, layout):
    program = sym.build_c(tmp_path / "program", layout, compiler="musl-gcc")
    assert_hot(record(tmp_path, program, SECONDS), *CHAIN)


def test_stripped_hot_function_adds_up_under_its_offset(tmp_path):
    program = sym.build_c(tmp_path / "program")
    start = sym.functions(program)["hot"].start
    rig.run("strip", "-N", "hot", program)
    recording = record(tmp_path, program, SECONDS)
    assert_hot(recording, "main", "outer", f"[program+{start:#x}]")
    assert "install its debug symbols" in recording.report()


def test_mini_debug_info(tmp_path):
    program = sym.build_c(tmp_path / "program")
    sym.pack_mini_debug_info(program)
    assert_hot(record(tmp_path, program, SECONDS), *CHAIN)


def test_debuglink_gives_inlined_frames_and_lines(tmp_path):
    program = sym.build_c(tmp_path / "program", "-g")
    sym.split_debug(program, tmp_path / ".debug/program.debug", link=True)
    recording = record(tmp_path, program, SECONDS)
    assert_hot(recording, *CHAIN, "inlined", "burn_ns")
    line = (sym.SOURCES / "program.c").read_text().split("\n").index("    hot(ns);") + 1
    call = re.compile(rf"^outer\b.*program\.c:{line}\b")
    found = cpu_stacks(recording, "--lines").time(call)
    rig.assert_sampled(found, recording.measured["hot"], HZ, stolen=recording.stolen)


def test_build_id_in_a_containers_debug_folder(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    program = sym.build_c(root / "program", "-g", "-static")
    sym.split_debug(program, sym.build_id_path(root, program))
    script = 'mount --bind "$1" "$1"; cd "$1"; pivot_root . .; exec ./program "$2"'
    recording = record(tmp_path, "unshare", "--mount", "sh", "-ec", script, "-", root, 1)
    assert_hot(recording, *CHAIN, "inlined")


def test_libc_is_named_from_its_debug_package(tmp_path):
    program = sym.build_c(tmp_path / "program")
    assert_hot(record(tmp_path, program, SECONDS), "__libc_start_call_main", *CHAIN)


def test_cpp_template(tmp_path):
    recording = record(tmp_path, sym.build_cpp(tmp_path / "program", "-g"))
    step = "shapes::(anonymous namespace)::Counter::step"
    assert_hot(recording, "_start", "main", "shapes::Grid<long, 3>::fill", step)


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ((), "program::shapes::Grid::fill"),
        (("-Csymbol-mangling-version=v0",), "<program::shapes::Grid>::fill"),
    ],
)
def test_rust(tmp_path, flags, name):
    recording = record(tmp_path, sym.build_rust(tmp_path / "program", *flags))
    assert_hot(recording, "_start", name)


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",)])
def test_go(tmp_path, flags):
    recording = record(tmp_path, sym.build_go(tmp_path / "program", *flags))
    assert_hot(recording, "runtime.main", "main.(*Grid).Fill")
    assert cpu_stacks(recording).time("main.(*Grid).Fill", "main.step") > 0


@pytest.mark.parametrize("damage", ["symtab", "fifo"])
def test_bad_file_costs_only_its_own_names(tmp_path, damage):
    program = sym.build_c(tmp_path / "program", "-g")
    start = sym.functions(program)["hot"].start
    if damage == "symtab":
        rig.run("strip", "--strip-debug", program)
        sym.overwrite(program, sym.sections(program)[".symtab"].header + 24, b"\x7f" * 8)
    else:
        sym.split_debug(program, tmp_path / "program.debug", link=True)
        (tmp_path / "program.debug").unlink()
        os.mkfifo(tmp_path / "program.debug")
    recording = rig.record(tmp_path, "-q", "-F", HZ, "--", program, SECONDS)
    assert_hot(recording, "__libc_start_main", f"[program+{start:#x}]")
    assert len(re.findall(rf"warning: can't read .*{program}", recording.stderr)) == 1


@pytest.fixture(scope="module")
def large_program(tmp_path_factory):
    """Links one unit, rich in types, inlined calls and lines, 400 times. All of them run."""
    folder = tmp_path_factory.mktemp("large")
    fields = "".join(f"long field{i};" for i in range(60))
    unit = ["static volatile long sink;"]
    unit += [f"static struct s{i} {{{fields}}} *v{i} __attribute__((used));" for i in range(300)]
    unit += ["static inline __attribute__((always_inline)) void step(void) { sink++; }"]
    unit += ["__attribute__((constructor)) static void work(void) {"]
    unit += ["for (int i = 0; i < 1500; i++) {", *["step();"] * 1000, "}}"]
    (folder / "unit.c").write_text("\n".join(unit))
    (folder / "main.c").write_text(TIMES_CONSTRUCTORS)
    rig.run("gcc", "-O1", "-g", "-c", "unit.c", "main.c", cwd=folder)
    rig.run("gcc", "-fuse-ld=mold", "-o", "large", "main.o", *["unit.o"] * 400, cwd=folder)
    assert sym.sections(folder / "large")[".debug_info"].size > 100e6
    yield folder / "large"
    (folder / "large").unlink()


@pytest.mark.parametrize("compressed", [False, True])
def test_large_binary_stays_under_256_mb_and_loses_nothing(tmp_path, large_program, compressed):
    program = large_program
    if compressed:
        program = tmp_path / "compressed"
        rig.run("objcopy", "--compress-debug-sections=zlib", large_program, program)
    measuring = (sys.executable, "-c", PRINT_PEAK)
    recording = rig.record(tmp_path, "-q", "-F", HZ, "--", program, prefix=measuring)
    peak_kb = int(recording.stdout.split()[-1])
    print(f"peak memory: {peak_kb >> 10} MB")
    assert peak_kb < 256 << 10
    assert recording.json()["samples"]["lost"] == 0
    assert_hot(recording, "work", "step")
