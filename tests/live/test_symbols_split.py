"""Split DWARF. The truth is the same program, compiled without splitting."""

import functools
import os
import random
import shutil

import pytest

import rig
import symbols_rig as sym

# A unit that comes first, so that the program's own has addresses and ranges at an offset.
FIRST = """
volatile int sink;
static inline void step(int n) { for (int i = 0; i < n; i++) sink += i; }
void first(int n) { while (n--) { if (sink) step(n); sink++; } }
"""
# Without sections of their own for main and for cold code, a unit's ranges count from its start.
CONTIGUOUS = "-fno-reorder-functions -fno-reorder-blocks-and-partition"


def build(folder, compiler, source, flags):
    (folder / "objects").mkdir(parents=True)
    common = (compiler, "-O2", "-D_GNU_SOURCE", *flags.split(), "-c")
    rig.run(*common, "-xc", "-", "-oobjects/first.o", input=FIRST, cwd=folder)
    rig.run(*common, sym.SOURCES / source, "-oobjects/program.o", cwd=folder)
    rig.run("g++", "objects/first.o", "objects/program.o", "-oprogram", cwd=folder)
    return folder / "program"


def every_address(binary):
    return [address for span in sym.functions(binary).values() for address in span]


def frames_of(binary):
    chains, warnings = sym.symbolize(binary, every_address(binary))
    # The file of the first unit, "<stdin>", is in the folder of the build.
    return [[f._replace(file=os.path.basename(f.file)) for f in c] for c in chains], warnings


@pytest.mark.parametrize(
    ("compiler", "source", "flags", "packer"),
    [
        ("gcc", "program.cpp", "-gdwarf-5 -fdebug-types-section", None),
        ("gcc", "program.c", f"-gdwarf-5 {CONTIGUOUS}", "llvm-dwp-19"),
        ("gcc", "program.c", f"-gdwarf-4 {CONTIGUOUS}", "dwp"),
        ("clang-19", "program.cpp", "-gdwarf-5 -gz=zlib", "llvm-dwp-19"),
        ("clang-19", "program.c", "-gdwarf-5", "llvm-dwp-19"),
        ("clang-19", "program.c", "-gdwarf-4", "llvm-dwp-19"),
    ],
)
def test_split_units_give_the_same_frames(tmp_path, compiler, source, flags, packer):
    truth = frames_of(build(tmp_path / "whole", compiler, source, flags))
    assert sum(len(chain) > 1 for chain in truth[0]) > 100
    binary = build(tmp_path / "split", compiler, source, f"{flags} -gsplit-dwarf")
    assert frames_of(binary) == truth
    if packer:
        rig.run(packer, "-o", f"{binary}.dwp", *binary.parent.glob("objects/*.dwo"))
        shutil.rmtree(binary.parent / "objects")
        assert frames_of(binary) == truth


@pytest.fixture
def program(tmp_path):
    return build(tmp_path / "built", "gcc", "program.c", "-g -gsplit-dwarf")


def hot_names(program):
    chains, warnings = sym.symbolize(program, sym.functions(program)["hot"])
    assert all(chain[-1].line > 0 for chain in chains)
    return {frame.name for chain in chains for frame in chain}, warnings


def test_files_are_found_beside_a_program_that_was_moved(program, tmp_path):
    names, _ = hot_names(program)
    assert "inlined" in names
    moved = program.parent.rename(tmp_path / "moved") / "program"
    assert hot_names(moved) == (names, [])
    (moved.parent / "objects/program.dwo").rename(moved.parent / "program.dwo")
    assert hot_names(moved) == (names, [])


@pytest.mark.parametrize("fault", ["missing", "fifo", "another"])
def test_a_unit_without_its_file_keeps_its_names_and_lines(program, fault):
    dwo = program.parent / "objects/program.dwo"
    dwo.unlink()
    another = functools.partial(shutil.copy, dwo.with_name("first.dwo"))
    {"missing": str, "fifo": os.mkfifo, "another": another}[fault](dwo)
    names, (warning,) = hot_names(program)
    assert names == {"hot"}
    assert "(.dwo or .dwp)" in warning
    assert "missing, or from another build" in warning


def test_a_damaged_package_never_crashes(program):
    package = program.with_name("program.dwp")
    rig.run("llvm-dwp-19", "-o", package, *program.parent.glob("objects/*.dwo"))
    shutil.rmtree(program.parent / "objects")
    original, chance = package.read_bytes(), random.Random(1)
    found = sym.sections(package)
    addresses = every_address(program)
    for name in [".debug_cu_index", ".debug_rnglists.dwo", ".debug_info.dwo"] * 10:
        package.write_bytes(original)
        for _ in range(3):
            at = found[name].offset + chance.randrange(min(found[name].size, 200))
            sym.overwrite(package, at, chance.randbytes(1))
        chains, warnings = sym.symbolize(program, addresses)
        assert all(chain[0].name for chain in chains)
        assert "the parser" not in "".join(warnings)
