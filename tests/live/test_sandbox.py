"""The child that parses programs: how it is confined, and what its failures cost."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

import rig
import symbols_rig as sym
from steering import AS_NOBODY, NOBODY, family, finish, own_processes, recorder
from truth import assert_slept

SANDBOX_ID = 65521
CRASH, SPIN = b"\x0f\x0b", b"\xeb\xfe"  # ud2, and a jump to itself
HOST = """
#include <stdio.h>
void first(void), second(void);
__attribute__((noinline)) void wait_for_line(void) { puts("ready"); fflush(stdout); getchar(); }
int main(void) { wait_for_line(); first(); second(); wait_for_line(); wait_for_line(); }
"""
LIBRARY = """
#include <unistd.h>
void wait_for_line(void);
__attribute__((noinline)) static void inner(void) { usleep(100000); wait_for_line(); }
void first(void) { inner(); }
void second(void) { usleep(100000); }
__asm__(".pushsection .padding, \\"\\"; .zero 8192; .popsection");
"""


def status_of(pid):
    return dict(re.findall(r"^(\w+):\t(.*)$", Path(f"/proc/{pid}/status").read_text(), re.M))


def cpu_seconds(pid):
    return time.clock_gettime((~pid << 3) | 2)


def assert_confined(pid, uid):
    status = status_of(pid)
    assert set(status["Uid"].split() + status["Gid"].split()) == {str(uid)}
    assert not status["Groups"].strip()
    assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
    assert status["NoNewPrivs"] == "1"
    # The kernel gives root the files of a process that can't be dumped or traced.
    assert Path(f"/proc/{pid}/mem").stat().st_uid == 0


def wait_for_names(path):
    rig.wait_until(lambda: rig.Recording(path).stacks().under("main"), "the first names")


@pytest.mark.core
@pytest.mark.parametrize(
    ("capabilities", "uid"),
    [(None, SANDBOX_ID), ("", NOBODY), (",+setuid,+setgid", SANDBOX_ID)],
    ids=["root", "capabilities", "capabilities-with-setuid"],
)
def test_the_parser_is_confined(public, capabilities, uid):
    listed = f"+bpf,+perfmon,+sys_admin,+sys_ptrace,+dac_read_search{capabilities}"
    prefix = (*AS_NOBODY, "--inh-caps", listed, "--ambient-caps", listed)
    prefix, path = () if capabilities is None else prefix, public / "p.dwell"
    with (
        family() as target,
        recorder(path, "-p", target.pid, prefix=prefix, dwell=public / "dwell") as dwell,
    ):
        own = own_processes(dwell.pid)
        assert_confined(own["dwell-sandbox"], uid)
        assert_confined(own["dwell-parser"], uid)
        filters = (status_of(pid)["Seccomp_filters"] for pid in (own["dwell-parser"], dwell.pid))
        assert int(next(filters)) == int(next(filters)) + 1

        def held():
            return rig.run("ls", "-l", f"/proc/{own['dwell-parser']}/fd", check=False).stdout

        rig.wait_until(lambda: "libc.so" in held(), "the parser to be given libc")
        assert not re.search("anon_inode|p.dwell|pipe:", held())
        assert finish(dwell, path).stacks().under("idle", "[sleep]")
    assert not [pid for pid in own.values() if Path(f"/proc/{pid}").exists()]


@contextlib.contextmanager
def patched(pids, function, code):
    """Plants a fault at the start of one of dwell's functions, in these processes alone."""
    places = []
    for pid in pids:
        base = int(Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
        places.append((os.open(f"/proc/{pid}/mem", os.O_RDWR), base))
    start = sym.functions(rig.DWELL)[function].start
    original = os.pread(places[0][0], len(code), places[0][1] + start)
    for memory, base in places:
        os.pwrite(memory, code, base + start)
    yield
    for memory, base in places:
        os.pwrite(memory, original, base + start)
        os.close(memory)


class Scene:
    """A recording of a program that enters its library only when it is told to."""

    def __init__(self, folder):
        self.library, self.path = folder / "libpart.so", folder / "p.dwell"
        self.host = folder / "host"
        flags = ("-g", "-O1", "-fno-optimize-sibling-calls", "-Wl,-z,now", "-xc", "-")
        rig.run("gcc", *flags, "-shared", "-fPIC", "-o", self.library, input=LIBRARY)
        rig.run("gcc", *flags, "-xnone", self.library, "-o", self.host, input=HOST)

    @contextlib.contextmanager
    def running(self):
        # dwell would read a copy of a file that had just been written.
        os.utime(self.library, (0, 0))
        with rig.background(self.host, stdin=subprocess.PIPE) as self.target:
            rig.read_line(self.target)
            with recorder(self.path, "-p", self.target.pid) as self.dwell:
                own = own_processes(self.dwell.pid)
                self.keeper, self.parser = own["dwell-sandbox"], own["dwell-parser"]
                wait_for_names(self.path)
                yield

    def step(self):
        os.write(self.target.stdin.fileno(), b"\n")
        rig.read_line(self.target)

    def finish(self):
        """The recording, and what it says of the library."""
        self.step()
        recording = finish(self.dwell, self.path)
        assert recording.json()["samples"]["lost"] == 0
        return recording, re.findall(r"can't read .*libpart.so: (.*)", recording.stderr)

    def assert_only_the_library_is_unnamed(self, cause):
        recording, causes = self.finish()
        assert causes == [cause]
        unnamed = re.compile(r"^\[libpart.so\+0x")
        assert_slept(recording.stacks().time("main", unnamed, "usleep", "[sleep]"), 0.2, recording)
        assert recording.stacks().under("main", unnamed, "wait_for_line")
        return recording


@pytest.fixture
def scene(tmp_path):
    return Scene(tmp_path)


@pytest.mark.real_machine
@pytest.mark.parametrize(
    ("code", "verb"), [(CRASH, "crashed"), (SPIN, "hung")], ids=["crash", "hang"]
)
def test_a_file_that_ends_the_parser_costs_only_its_own_names(scene, code, verb):
    sym.pack_mini_debug_info(scene.library)
    with scene.running(), patched([scene.keeper, scene.parser], "elf_unpack_xz", code):
        scene.step()
        time.sleep(0.05)  # a wait of under a tick may not be sampled
        if code == SPIN:
            rig.wait_until(lambda: cpu_seconds(scene.parser) > 3, "the parser to spin")
        recording = scene.assert_only_the_library_is_unnamed(f"the parser {verb} on it")
    assert code != SPIN or recording.json()["own_cpu_ns"] > 3e9


@pytest.mark.real_machine
@pytest.mark.parametrize(("end", "faults"), [(".padding", True), (".debug_info", False)])
def test_a_library_that_is_cut_short_while_it_is_read(scene, end, faults):
    """The rest of a file's last page reads as zeroes, and the pages after it fault."""
    size = sym.sections(scene.library)[end].offset
    with scene.running():
        # By here the parser has mapped the file, and has checked that it is as it was.
        with patched([scene.parser], "symtab_load", SPIN):
            scene.step()
            maps = Path(f"/proc/{scene.parser}/maps")
            rig.wait_until(lambda: "libpart.so" in maps.read_text(), "the library to be mapped")
            used = cpu_seconds(scene.parser)
            rig.wait_until(lambda: cpu_seconds(scene.parser) > used + 0.05, "the parser to spin")
            os.truncate(scene.library, size)
        if faults:
            rig.wait_until(lambda: not Path(f"/proc/{scene.parser}").exists(), "the fault")
        recording, causes = scene.finish()
    assert causes == ["overwritten while in use"]
    assert recording.stacks().under("main", re.compile(r"^\[libpart.so\+0x"), "wait_for_line")


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, pytest.param(signal.SIGSTOP, marks=pytest.mark.real_machine)]
)
def test_an_idle_parser_that_is_killed_or_stopped_is_replaced(tmp_path, number):
    path = tmp_path / "p.dwell"
    with family() as target, recorder(path, "--paused", "-p", target.pid) as dwell:
        old = own_processes(dwell.pid)["dwell-parser"]
        os.kill(old, number)
        rig.wait_until(lambda: own_processes(dwell.pid).get("dwell-parser", old) != old)
        dwell.send_signal(signal.SIGUSR2)
        wait_for_names(path)
        assert_confined(own_processes(dwell.pid)["dwell-parser"], SANDBOX_ID)
        assert "warning" not in finish(dwell, path).stderr


def test_a_name_that_takes_forever_to_demangle_stays_mangled(tmp_path):
    # Each level is a pair of the level before, and all of it is searched for a parameter pack.
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    levels = "".join(f"S{'1' * (i // 36)}{digits[i % 36]}_E" for i in range(1, 60))
    endless = f"_Z1fIDp1pI{'S0_I' * 59}iiE{levels}Evv"
    program = sym.build_c(tmp_path / "program")
    places = [sym.functions(program)[name].start for name in ("hot", "outer")]
    renamed = (f"--redefine-sym=hot={endless}", "--redefine-sym=outer=_Z1fv")
    rig.run("objcopy", *renamed, "--strip-symbol=outer_alias", program)
    assert sym.names_at(program, places) == {endless, "f"}


def test_without_seccomp_nothing_is_recorded(tmp_path):
    # The first call only asks whether the kernel has the call.
    strace = ("strace", "-f", "-o", "/dev/null", "-e", "inject=seccomp:error=EPERM:when=2+")
    result = rig.run(*strace, rig.DWELL, "record", "--", "true", cwd=tmp_path, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "seccomp" in result.stderr
    assert list(tmp_path.iterdir()) == []
