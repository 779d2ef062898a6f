"""Real programs under load have whole stacks, and gdb finds the same frames in them."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

import rig
from steering import AS_NOBODY, finish, recorder

HZ = 4999
WHOLE = 0.999
STOPS = 30
C_LIBRARY = ("libc.", "libm.", "ld-")
OPENSSL = ("openssl", "speed", "-seconds", 60, "-bytes", 4096, "-evp", "aes-256-gcm")
FFMPEG = ("ffmpeg", "-v", "error", "-filter_threads", 1, "-f", "lavfi", "-i", "testsrc2=s=640x360")
FFMPEG += ("-vf", "noise=alls=20:allf=t,scale=800:450", "-threads", 1, "-c:v", "libx264")
FFMPEG += ("-f", "null", "-")


def assert_whole(recording):
    profile = recording.json("--mode", "cpu")
    assert profile["samples"]["total"] > 1 / (1 - WHOLE)
    on_cpu = profile["quality"]["on_cpu"]
    truncated = recording.stacks("--mode", "cpu").under("[truncated]")
    assert on_cpu["complete_ns"] >= WHOLE * on_cpu["sampled_ns"], truncated


def record_for_a_while(folder, pid):
    path = folder / "p.dwell"
    with recorder(path, "-F", HZ, "-p", pid) as dwell:
        rig.wait_until(lambda: rig.Recording(path).json("--mode", "cpu")["samples"]["total"] > 4000)
        return finish(dwell, path)


def user_stacks(recording):
    """Each long wait's real frames, innermost first, as (file, name or None)."""
    rows = recording.query(
        "SELECT stack.id, parent, kind, flags, name, path FROM stack JOIN function ON"
        " function.id = stack.function LEFT JOIN module ON module.id = function.module"
    )
    nodes = {row[0]: row[1:] for row in rows}
    for (leaf,) in recording.query("SELECT DISTINCT stack FROM sample WHERE flags & 1"):
        node, stack = leaf, []
        while node:
            node, kind, flags, name, path = nodes[node]
            if kind != 1 and not flags & 2 and not name.endswith("@plt"):
                stack.append((Path(path or name).name, None if flags & 1 else name))
        yield stack


def same_frames(ours, theirs):
    """gdb calls a nameless function after the symbol before it; the C library's have aliases."""
    return len(ours) == len(theirs) and all(
        file == other_file and (not name or name == other_name or file.startswith(C_LIBRARY))
        for (file, name), (other_file, other_name) in zip(ours, theirs, strict=True)
    )


def assert_gdb_agrees(folder, pid):
    script = rig.TESTS / "native/backtraces.py"
    gdb = ("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", pid, "-x", script)
    with recorder(folder / "stops.dwell", "-p", pid) as dwell:
        printed = rig.run(*gdb, env=os.environ | {"STOPS": str(STOPS)}).stdout
        ours = list(user_stacks(finish(dwell, folder / "stops.dwell")))
    theirs = [json.loads(line) for line in re.findall(r"^stack (.*)", printed, re.MULTILINE)]
    assert len(theirs) == STOPS
    whole = [
        stack
        for stack in filter(None, theirs)
        if stack[-1][1] == "_start"
        or (len(stack) > 2 and (stack[-2][1] or "").startswith("__libc_start_main"))
    ]
    assert whole
    for stack in whole:
        assert any(same_frames(found, stack) for found in ours), (stack, ours)


@pytest.mark.parametrize("command", [OPENSSL, FFMPEG], ids=["openssl", "ffmpeg"])
def test_hand_written_assembly(tmp_path, command):
    with rig.background(*command, stderr=subprocess.DEVNULL) as process:
        assert_whole(record_for_a_while(tmp_path, process.pid))
        assert_gdb_agrees(tmp_path, process.pid)


@contextlib.contextmanager
def postgres_backend():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    query = (
        "DO $$ BEGIN LOOP PERFORM md5(string_agg(n::text, '' ORDER BY n % 97))"
        " FROM generate_series(1, 5000) n; END LOOP; END $$\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 65534, 65534)
        rig.run(*AS_NOBODY, programs / "initdb", "--no-sync", folder, cwd=folder)
        command = (*AS_NOBODY, programs / "postgres", "--single", "-D", folder, "postgres")
        with rig.background(*command, stdin=subprocess.PIPE, cwd=folder) as process:
            process.stdin.write(query)
            process.stdin.flush()
            while "stand-alone" not in rig.read_line(process):
                pass
            yield process.pid


def test_postgres(tmp_path):
    with postgres_backend() as pid:
        assert_whole(record_for_a_while(tmp_path, pid))
        assert_gdb_agrees(tmp_path, pid)


LLD = (
    "-buildmode=pie",
    "-ldflags=-s -w -linkmode=external '-extldflags=-B/usr/lib/llvm-19/bin -fuse-ld=lld'",
)


@pytest.mark.parametrize(
    ("newest", "flags"),
    [(False, ()), (True, ()), (True, LLD)],
    ids=["debian", "newest", "stripped-lld"],
)
def test_go_across_its_stacks(tmp_path, tmp_path_factory, newest, flags):
    cache = str(tmp_path_factory.getbasetemp() / "go-cache")
    environment = os.environ | {"GOCACHE": cache, "GOPATH": cache, "CGO_ENABLED": "1", "CC": "gcc"}
    go = rig.conda("go") / "bin/go" if newest else "go"
    source = rig.TESTS / "native/switches.go"
    rig.run(go, "build", *flags, "-o", tmp_path / "program", source, env=environment)
    recording = rig.record(tmp_path, "-F", HZ, "--", tmp_path / "program", 150)
    assert_whole(recording)
    stacks = recording.stacks("--mode", "cpu", "--no-kernel")
    # The thread's clock goes on while the scheduler has taken the goroutine off it.
    scheduling = stacks.time("runtime.goschedImpl") + stacks.time("runtime.exitsyscall0")
    for part in ("callC", "nested", "onSystemStack", "readsClock"):
        found, true = (
            stacks.time("runtime.goexit", "main.main", f"main.{part}"),
            recording.measured[part],
        )
        rig.assert_sampled(
            found + min(scheduling, max(true - found, 0)), true, HZ, stolen=recording.stolen
        )
    assert stacks.under("main.grow", "runtime.morestack", "runtime.copystack")
    assert stacks.under("main.signalled", "runtime.sigtramp")
    assert stacks.under("main.onSystemStack", "runtime.Callers", "runtime.systemstack")
    assert stacks.under("start_thread", "runtime.cgocallback", "main.goCallback", "main.spin")
    if not flags:
        there_and_back = ("runtime.asmcgocall", "call_back", "crosscall2", "main.goCallback") * 2
        nested = stacks.under("main.nested", "crunch")
        assert nested and nested.under(*there_and_back, "runtime.asmcgocall", "crunch") == nested


@pytest.mark.parametrize(
    ("environment", "compiler", "callee"),
    [("python3.15", "cpython", "zlib.crc32"), ("numba", "numba", "sin")],
)
def test_generated_code_costs_no_frame_around_it(tmp_path, environment, compiler, callee):
    command = (rig.conda(environment) / "bin/python3", rig.TESTS / "native/jitted.py", compiler)
    recording = rig.record(
        tmp_path, "-F", 999, "--", *command, env=os.environ | {"PYTHON_JIT": "1"}
    )
    stacks = recording.stacks("--mode", "cpu", "--no-kernel").under(
        "_start", re.compile("^caller ")
    )
    rig.assert_sampled(stacks.time(), recording.measured["caller"], 999, stolen=recording.stolen)
    assert stacks.under("[JIT code]", re.compile(callee))


def test_julia_threads_that_are_stopped_for_a_collection(tmp_path):
    program = """
        work(n) = sum(i -> length(string(i)), 1:n)
        work(1)
        Threads.@threads for _ in 1:3; for _ in 1:3; work(300000); GC.gc(false); end; end"""
    julia = (rig.conda("julia") / "bin/julia", "--startup-file=no", "-t", 3, "-e", program)
    stopped = (
        rig.record(tmp_path, "--", *julia).stacks().under("segv_handler", "jl_safepoint_wait_gc")
    )
    assert stopped.under(re.compile("start_task"))
    # The compiler recurses deeper than is copied of a stack whose top is unknown.
    compiling = stopped.under(re.compile("typeinf|abstract_call"))
    assert set(stopped.under("[truncated]")) <= set(compiling)
