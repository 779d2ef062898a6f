"""Ruby's stacks, against caller_locations, rbspy and the program's own clocks."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

import rig

pytest.register_assert_rewrite("vm_rows")

import vm_rows as rows  # noqa: E402 - only after pytest knows to rewrite its assertions

CASES = rig.TESTS / "workloads/ruby_cases.rb"
DEBIAN = Path("/usr/bin/ruby3.1")
VERSIONS = ("debian", "3.2", "3.3", "3.4", "4.0")
SCENES = (
    "calls",
    "collects",
    "compiles",
    "contends",
    "churns",
    "recurses",
    "forks",
    "queues",
)
BUILTINS = ("Array#each", "Array#map", "Kernel#fork", "Process._fork")
CLASSES = {
    "mutex": "lock",
    "monitor": "lock",
    "queue": "condition",
    "condition": "condition",
    "select": "poll",
    "join": "join",
    "sleep": "timer",
}


def ruby_of(version: str) -> Path:
    return DEBIAN if version == "debian" else rig.conda(f"ruby{version}") / "bin/ruby"


def bare(name: str) -> str:
    """Backtraces have a method's class only from 3.4."""
    return re.sub(r"[\w:]+[#.]", "", name)


def assert_calls(recording: rig.Recording) -> None:
    true = rows.true_stacks(recording)
    found = rows.sleeping_stacks(recording, "Kernel#sleep", BUILTINS)
    spell = str if any(stack[-1][0] == "Object#rest" for stack in true) else bare

    def comparable(stacks: set) -> set:
        """Ruby gives its own methods the line of their caller."""
        own = (*BUILTINS, *map(bare, BUILTINS))
        return {tuple((spell(f[0]), *(() if f[0] in own else f[1:])) for f in s) for s in stacks}

    assert comparable(found) == comparable(true)
    assert {frame[0] for stack in found for frame in stack} >= {
        *("Shop::Orders.find", "Shop::Orders#price", "Shop::Taxed#tax", "Shop::Late#run"),
        *("Shop::Orders#<=>", "block (2 levels) in Shop::Orders#each_line", "nameless"),
    }


def assert_shares(recording: rig.Recording) -> None:
    rows.assert_shares(recording, "Shop::Orders#light", "Shop::Orders#heavy", "Object#work")


@pytest.fixture(scope="module", params=VERSIONS)
def recording(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> rig.Recording:
    command = (ruby_of(request.param), "--disable-gems", CASES, *SCENES)
    return rows.record(tmp_path_factory.mktemp("ruby"), *command)


def test_stacks_are_callers(recording: rig.Recording) -> None:
    assert_calls(recording)


def test_the_collector_and_the_compiler_are_marked(recording: rig.Recording) -> None:
    rows.assert_collections(recording, "Object#collects", "GC.start")
    rows.assert_compiles(recording, "Object#compiles")


@pytest.mark.parametrize("version", VERSIONS)
def test_waits_have_their_classes(tmp_path: Path, version: str) -> None:
    """Not in a fork, where the only sight of a name may fall just as its page is being copied."""
    recording = rows.record(tmp_path, ruby_of(version), "--disable-gems", CASES, "blocks")
    waits = {thread["title"]: thread["waits"] for thread in recording.json()["threads"]}
    assert {name: max(waits[name], key=waits[name].get) for name in CLASSES} == CLASSES
    stacks = recording.stacks().under(rows.named("Thread::Queue#pop"))
    assert stacks.time("<GIL wait>") < 0.5 * stacks.time()


def test_contenders_wait_for_the_lock(recording: rig.Recording) -> None:
    threads = {thread["title"]: thread for thread in recording.json()["threads"]}
    contenders = [threads[f"a contender with a long name {i}"] for i in range(2)]
    # One waits while the other runs, for all but the last slice of 100 ms.
    assert sum(thread["activities"]["gil-wait"] for thread in contenders) / 1e9 > 0.3
    sleeping = recording.stacks("--mode", "off-cpu").under(rows.named("Object#work"))
    assert sleeping.time("<GIL wait>") >= 0.99 * (sleeping.time() - sleeping.time("[runqueue]"))
    holding = recording.stacks("--mode", "gil")
    assert holding.time(rows.named("Object#work")) > 0.3
    assert holding.time("<GIL wait>") == holding.time("IO.select", "[sleep]") == 0


def test_a_wait_for_a_mutex_is_put_down_to_its_holder(recording: rig.Recording) -> None:
    waiting = recording.stacks("--causes").under(rows.named("Object#wants"))
    assert waiting.time(rows.named("Object#holds"), "Kernel#sleep") > 0.5 * waiting.time() > 0


def test_a_forked_child_has_its_frames(recording: rig.Recording) -> None:
    calls = ("Kernel#fork", rows.named("Object#forks"), rows.named("Shop::Orders#price"))
    assert recording.stacks().time(*calls, "Kernel#sleep") > 0.03


def test_freed_code_lends_no_name(recording: rig.Recording) -> None:
    rows.assert_fresh_names(recording, r"#made(\d+) \(made\.rb:(\d+)\)", 0)


def test_a_deep_stack_is_whole_or_says_that_it_is_not(recording: rig.Recording) -> None:
    rows.assert_depths(recording, "Object#descend", "Kernel#sleep")


@pytest.mark.parametrize(("version", "jit"), [("debian", 1), ("4.0", 0), ("4.0", 1)])
def test_shares_agree_with_the_clock(tmp_path: Path, version: str, jit: int) -> None:
    options = ("--yjit", "--yjit-call-threshold=1") if jit else ()
    recording = rows.record(tmp_path, ruby_of(version), *options, CASES, "jit", "calls", "shares")
    assert rows.told(recording, "jit") == [str(jit)]
    assert_calls(recording)
    assert_shares(recording)


@pytest.mark.parametrize("options", [(), ("--yjit", "--yjit-call-threshold=1")])
def test_an_extension_is_between_its_caller_and_its_block(tmp_path: Path, options: tuple) -> None:
    stacks = rows.record(tmp_path, ruby_of("3.4"), *options, CASES, "nests").stacks()
    calls = (rows.named("Object#nests"), "StringIO#each_line", "strio_each")
    assert stacks.time(*calls, rows.named("block in Object#nests"), "Kernel#sleep") > 0.04


def test_a_stripped_build_that_exports_no_loop(tmp_path: Path) -> None:
    ruby = ruby_of("3.3")
    library = tmp_path / "libruby.so.3.3"
    rig.run("strip", "-o", library, ruby.parents[1] / "lib" / library.name)
    settings = (
        f"LD_PRELOAD={library}",
        f"RUBYLIB={rig.run(ruby, '-e', 'print $:.join(?:)').stdout}",
    )
    command = ("env", *settings, ruby, "--disable-gems", "--yjit", CASES)
    recording = rows.record(tmp_path, *command, "calls", "shares", "collects")
    assert_calls(recording)
    assert_shares(recording)
    rows.assert_collections(recording, "Object#collects", "GC.start")


def test_a_running_process_in_a_container(tmp_path: Path) -> None:
    stacks = rows.attach(tmp_path, ruby_of("4.0"), CASES, "waits")
    assert stacks.time(rows.named("<main>"), rows.named("Object#waits"), "IO#gets") > 0.2


def test_rbspy_sees_the_same_stack(tmp_path: Path) -> None:
    with rig.background(ruby_of("3.3"), CASES, "waits", stdin=subprocess.PIPE) as process:
        rig.read_line(process)
        recording = rig.record(tmp_path, "-p", process.pid, "-d", "300ms")
        seen = rig.run(rig.conda("rbspy") / "bin/rbspy", "snapshot", "-p", process.pid).stdout
    true = re.findall(r"^(.*) - .*\.rb:\d+$", seen, re.MULTILINE)
    stacks = recording.stacks().under("IO#gets")
    frames = map(rows.frame_of, max(stacks, key=stacks.__getitem__))
    found = [bare(name) for name, file, _ in frames if file == CASES.name]
    assert found == list(map(bare, true)) != []


def test_a_brief_script(tmp_path: Path) -> None:
    recording = rows.record(tmp_path, DEBIAN, "--disable-gems", "-e", "def f = sleep(0.03); f")
    assert recording.stacks().time(rows.named("Object#f"), "Kernel#sleep") > 0.025


def test_a_damaged_heap_truncates_the_stack(tmp_path: Path) -> None:
    recording = rows.record(tmp_path, DEBIAN, CASES, "corrupts")
    sleeping = recording.stacks("--mode", "off-cpu").under(rows.named("Object#damaged"))
    assert sleeping.time("[truncated]", "Kernel#sleep") > 0.04
    assert sleeping.time(rows.named("<main>"), "Kernel#sleep") == 0


def test_an_unknown_version_gets_native_frames_and_one_warning(tmp_path: Path) -> None:
    (library,) = Path("/usr/lib").glob("*/libruby-3.1.so.3.1")
    # The version itself, and that of each compiled file within, which Ruby compares with it.
    address = re.search(r"(\w+) R ruby_api_version", rig.run("nm", "-D", library).stdout)[1]
    contents = bytearray(library.read_bytes().replace(b"YARB\3", b"YARB\x09"))
    assert struct.unpack_from("<ii", contents, int(address, 16)) == (3, 1)
    struct.pack_into("<i", contents, int(address, 16), 9)
    (tmp_path / library.name).write_bytes(contents)
    recording = rows.record(tmp_path, "env", f"LD_LIBRARY_PATH={tmp_path}", DEBIAN, CASES, "calls")
    assert recording.stderr.count("is Ruby 9.1, so its stacks are native only") == 1
    stacks = recording.stacks()
    assert stacks.time("rb_vm_exec") > 0.1 and stacks.time(re.compile(r"\.rb")) == 0


@pytest.mark.parametrize(("jit", "workers"), [("", 0), ("--yjit", 2)])
def test_puma_under_load(tmp_path: Path, jit: str, workers: int) -> None:
    socket, application = tmp_path / "socket", rig.TESTS / "workloads/ruby_shop.ru"
    command = ("puma", "-s", "-t", "4:4", "-w", workers, "-b", f"unix://{socket}", application)
    with rig.background(*command, env={**os.environ, "RUBYOPT": jit}, cwd=tmp_path) as server:
        stacks = rows.under_load(tmp_path, server.pid, socket, b"GET / HTTP/1.0\r\n\r\n", 400)
    rows.assert_server(stacks, rows.named("Shop::Page#call"))
    calling = stacks.under(rows.named("Shop::Page#call"))
    assert calling.time(rows.named("Puma::Server#process_client")) > 0.99 * calling.time()


def test_a_join_is_not_put_down_to_rubys_own_descriptor(tmp_path: Path) -> None:
    """Debian's Ruby has its main thread wait on an eventfd, whatever for."""
    script = "Thread.new { sleep 0.5 }.join"
    stacks = rig.record(tmp_path, "--", "/usr/bin/ruby", "-e", script).stacks("--causes")
    assert stacks.time("Thread#join", "[sleep]") > 0.4
    assert stacks.time("Thread#join", "[on eventfd]") == 0
