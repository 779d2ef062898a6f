"""Code is unwound and named where it is not as a plain ELF file, plainly mapped, would have it."""

import os
import subprocess
import zipfile

import pytest

import rig
import symbols_rig as sym
from steering import finish, recorder

LIBRARY = """
__attribute__((noinline)) static void inner(void (*call)(void)) { call(); __asm__ volatile(""); }
void from_library(void (*call)(void)) { inner(call); __asm__ volatile(""); }
"""


def record(folder, attaches, *arguments):
    command = (rig.workload("displaced"), *arguments)
    if not attaches:
        return rig.record(folder, "-F", 499, "--", *command)
    with rig.background(*command, stdin=subprocess.PIPE) as process:
        rig.read_line(process)
        with recorder(folder / "p.dwell", "-F", 499, "-p", process.pid) as dwell:
            process.stdin.close()
            process.wait()
            return finish(dwell, folder / "p.dwell")


def assert_whole(recording, *chain):
    stacks = recording.stacks("--mode", "cpu", "--no-kernel")
    rig.assert_sampled(stacks.time("_start", "main", *chain), 0.2, 499, stolen=recording.stolen)
    assert not stacks.under("[JIT code]")


@pytest.mark.parametrize("attaches", [False, True], ids=["command", "running"])
@pytest.mark.parametrize("memory", ["anonymous", "memfd"])
def test_text_that_was_moved_in_place(tmp_path, memory, attaches):
    assert_whole(record(tmp_path, attaches, memory), "work", "burn_ns")


@pytest.mark.parametrize("attaches", [False, True], ids=["command", "running"])
def test_a_library_inside_an_archive(tmp_path, attaches):
    library, archive = tmp_path / "libpart.so", tmp_path / "app.zip"
    rig.run("gcc", "-g", "-O1", "-shared", "-fPIC", "-xc", "-", "-o", library, input=LIBRARY)
    with zipfile.ZipFile(archive, "w") as members:
        # With two headers of 30 bytes and their names, this ends on a page.
        members.writestr("a", bytes(3 * 4096 - 62))
        members.write(library, "b")
    base = archive.read_bytes().index(b"\x7fELF")
    assert base == 3 * 4096
    function = sym.functions(library)["from_library"].start
    recording = record(tmp_path, attaches, archive, base, function)
    assert_whole(recording, "from_library", "inner", "work")
    assert recording.query("SELECT first_line FROM function WHERE name = 'inner'") == [(2,)]


def test_a_program_with_no_section_headers(tmp_path):
    program = tmp_path / "bare"
    source = """#include <time.h>
        void work(void) { while (clock() < CLOCKS_PER_SEC / 5); }
        int main(void) { work(); }"""
    rig.run("gcc", "-fomit-frame-pointer", "-rdynamic", "-xc", "-", "-o", program, input=source)
    rig.run("llvm-objcopy-19", "--strip-sections", program)
    assert "There are no sections" in rig.run("readelf", "-S", program).stdout
    os.utime(program, (0, 0))
    assert_whole(rig.record(tmp_path, "-F", 499, "--", program), "work")
