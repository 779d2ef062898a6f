"""Stacks reach the bottom, through every kind of code, in programs built without frame pointers."""

import os
import re
import shutil
from pathlib import Path

import pytest

import rig

NATIVE = rig.BUILD / "native"
HZ = 999
TRUNCATED = "[truncated]"


def on_cpu(recording):
    return recording.stacks("--mode", "cpu", "--no-kernel")


def assert_complete(recording, at_least=300):
    samples = recording.json()["samples"]
    assert samples["total"] >= at_least
    truncated = recording.stacks().under(TRUNCATED)
    assert samples["complete"] >= 0.995 * samples["total"], truncated


@pytest.mark.parametrize("build", ["bfd", "static", "musl"])
@pytest.mark.parametrize(
    ("place", "frames"),
    [
        ("handler", ("in_handler", "take_signal", "handle", "spin_here")),
        ("signal-stack", ("on_signal_stack", "take_signal", "handle", "spin_here")),
        ("vdso", ("in_vdso", re.compile("vdso"))),
        ("large", ("under_large_frame", "spin_here")),
        ("stub", ("under_stub", "[JIT code]", "spin_here")),
        ("generated", ("under_generated_code", "[JIT code]", "spin_here")),
    ],
)
def test_hard_places(tmp_path, build, place, frames):
    recording = rig.record(tmp_path, "-F", HZ, "--", NATIVE / f"places-{build}", place, 150)
    stacks = on_cpu(recording)
    there = stacks.under(*frames)
    assert there.time() > 0.05, stacks
    assert there.under("_start", "main", *frames) == there
    assert not stacks.under(frames[-1]).under(TRUNCATED)


@pytest.mark.parametrize(
    ("return_address", "root"), [(0, "run_fiber"), (1, TRUNCATED), (2, "run_marked_fiber")]
)
def test_a_fiber_is_complete_only_if_it_says_so(tmp_path, return_address, root):
    command = (NATIVE / "places-bfd", "fiber", 150, return_address)
    stacks = on_cpu(rig.record(tmp_path, "-F", HZ, "--", *command)).under("run_fiber", "spin_here")
    assert {stack[1] for stack in stacks} == {root}


def test_generated_code_without_a_frame_skips_no_caller(tmp_path):
    recording = rig.record(tmp_path, "-F", HZ, "--", NATIVE / "places-bfd", "stale", 150)
    stacks = on_cpu(recording).under("spin_here")
    chain = ("_start", "under_stale_frame_pointer", "keep_frame_pointer", "[JIT code]", "spin_here")
    assert stacks and stacks.under(*chain) == stacks


def test_the_summary_brackets_the_vdso_once(tmp_path):
    recording = rig.record(tmp_path, "-F", HZ, "--", NATIVE / "places-bfd", "vdso", 150)
    summary = recording.report("--limit", 100)
    assert "  [vdso]\n" in summary
    assert "[[" not in summary


def test_32_bit_process_is_truncated_without_garbage(tmp_path):
    recording = rig.record(tmp_path, "-F", HZ, "--", NATIVE / "places-32", "handler", 150)
    stacks = on_cpu(recording).under("spin_here")
    assert stacks.time() > 0.05
    assert {stack[1:3] for stack in stacks} == {(TRUNCATED, "spin_here")}
    summary = " ".join(recording.report("--mode", "cpu").split())
    assert re.search(r"unwinding stopped in places-32 .*: it takes 64-bit code", summary)


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_a_function_with_no_tables_and_no_return(tmp_path, flags):
    source = """#include <stdlib.h>
        int fork(void), wait(int *);
        int main(void) { for (int i = 0; i < 2000; i++) fork() ? wait(0) : (_Exit(0), 0); }"""
    rig.run("musl-gcc", "-O2", *flags, "-xc", "-", "-o", tmp_path / "exits", input=source)
    leaving = on_cpu(rig.record(tmp_path, "-F", 9999, "--", tmp_path / "exits"))
    assert leaving.under("_Exit")
    assert not leaving.under(TRUNCATED, "_Exit")
    assert leaving.under("main", "_Exit")


def test_redis_server(tmp_path):
    with rig.redis_server(tmp_path) as redis, redis.benchmark():
        recording = rig.record(tmp_path, "-F", HZ, "-d", 2, "-p", redis.pid)
    assert_complete(recording)
    assert on_cpu(recording).time("_start", "main", "aeMain") > 0


def test_xz(tmp_path):
    source = tmp_path / "source"
    shutil.copy("/usr/lib/x86_64-linux-gnu/libc.so.6", source)
    assert_complete(rig.record(tmp_path, "-F", HZ, "--", "xz", "-T2", source))


def test_python(tmp_path):
    script = "import json, re\nfor i in range(150000): re.sub('1', '2', json.dumps([i, i / 3]))"
    assert_complete(rig.record(tmp_path, "-F", HZ, "--", "/usr/bin/python3", "-c", script))


@pytest.mark.real_machine
def test_parallel_make_with_cc1(tmp_path):
    for folder in ("user/base", "user/process", "user/capture", "include"):
        shutil.copytree(rig.ROOT / folder, tmp_path / folder)
    shutil.copy(rig.ROOT / "Makefile", tmp_path)
    sources = [*tmp_path.glob("user/base/*.c"), *tmp_path.glob("user/process/*.c")]
    objects = [f"build/obj/{path.relative_to(tmp_path).with_suffix('.o')}" for path in sources]
    command = ("make", "-s", "-j2", "-C", tmp_path, "GENERATED=", *objects)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command, env={"PATH": os.environ["PATH"]})
    assert_complete(recording, 1000)
    assert "cc1" in {process["name"] for process in recording.json()["processes"]}


@pytest.mark.parametrize("flags", ["", "-s -w"])
@pytest.mark.real_machine
def test_goroutine_stacks_end_at_goexit(tmp_path, tmp_path_factory, flags):
    program = tmp_path / "busy"
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    environment = os.environ | {"GOCACHE": str(cache), "GOPATH": str(cache)}
    source = rig.TESTS / "native/busy.go"
    rig.run("go", "build", f"-ldflags={flags}", "-o", program, source, env=environment)
    stacks = on_cpu(rig.record(tmp_path, "-F", HZ, "--", program)).under("main.leaf")
    assert stacks.time() > 0
    whole = stacks.under("runtime.goexit", "main.work", "main.leaf")
    assert whole.time() >= 0.98 * stacks.time(), stacks
    assert not whole.under(TRUNCATED)


@pytest.mark.real_machine
def test_node_by_frame_pointers(tmp_path):
    script = """
        function inner(n) { let s = 0; for (let i = 0; i < n; i++) s += Math.sqrt(i); return s }
        function outer() { let s = 0; for (let i = 0; i < 1000; i++) s += inner(2e5); return s }
        outer()"""
    flags = ("--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining")
    command = ("node", *flags, "-e", script)
    no_runtimes = os.environ | {"DWELL_NO_RUNTIMES": "1"}
    recording = rig.record(tmp_path, "-F", HZ, "--", *command, cwd=tmp_path, env=no_runtimes)
    for process in recording.json()["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    stacks = on_cpu(recording).under(re.compile(r"inner "))
    assert stacks.time() > 0
    assert stacks.time("_start", re.compile(r"outer ")) >= 0.98 * stacks.time(), stacks
