"""Node's frames, against V8's own stack traces and profiler. Other versions are replayed."""

import collections
import json
import re
from pathlib import Path

import pytest

import rig
from node_rig import FRAME, assert_agrees_with_error_stack, copy_of_node, future_node, named, on_cpu

PROGRAMS = rig.TESTS / "node"
HZ = 997
OLDEST, NEWEST = "node20", "node26"
UNNAMED = "[unnamed JavaScript frame]"
TIERS = {"interpreted": 0, "baseline": 1, "maglev": 2, "turbofan": 3}


def program(version: str) -> Path:
    return rig.conda(version) / "bin/node"


@pytest.fixture(scope="module", params=[OLDEST, NEWEST])
def node(request: pytest.FixtureRequest) -> Path:
    return program(request.param)


@pytest.mark.parametrize(
    ("version", "tier"),
    [(v, tier) for v in (OLDEST, NEWEST) for tier in TIERS if (v, tier) != (OLDEST, "maglev")],
)
def test_each_tier_agrees_with_error_stack(tmp_path: Path, version: str, tier: str) -> None:
    command = (program(version), f"--max-opt={TIERS[tier]}", PROGRAMS / "calls.mjs", 0.8)
    assert_agrees_with_error_stack(rig.record(tmp_path, "-F", 2 * HZ, "--", *command))


def test_discarded_code_keeps_its_inlined_calls(tmp_path: Path, node: Path) -> None:
    command = (node, "--allow-natives-syntax", rig.TESTS / "replay/programs/tiers.cjs")
    with rig.background(*command) as process:
        truth = list(iter(lambda: rig.read_line(process), "complete"))[-2:0:-1]
        rig.wait_until(lambda: rig.process_state(process.pid) == "S")
        recording = rig.record(tmp_path, "-p", process.pid, "-d", "200ms")
    (stack,) = recording.stacks("--lines").under(named("innermost"))
    assert [f"{m[1]}:{m[3]}" for m in map(FRAME.fullmatch, stack) if m] == truth


def test_stripped_binary_whose_built_ins_were_copied(tmp_path: Path) -> None:
    """V8 copies its built-ins when it can't open its own file again."""
    node = copy_of_node(tmp_path)
    rig.run("strip", node)
    script = 'exec 3<"$0"; rm "$0"; exec /proc/self/fd/3 "$@"'
    command = ("sh", "-c", script, node, "--max-opt=1", PROGRAMS / "calls.mjs", 0.8)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command)
    assert_agrees_with_error_stack(recording)
    assert not on_cpu(recording).under("[JIT code]", named("round"))


def test_stripped_library_that_exports_none_of_v8s_own(tmp_path: Path) -> None:
    (library,) = (rig.conda(NEWEST) / "lib").glob("libnode.so.*")
    rig.run("strip", "-o", tmp_path / library.name, library)
    places = (f"LD_PRELOAD={tmp_path / library.name}", f"LD_LIBRARY_PATH={library.parent}")
    command = ("env", *places, program(NEWEST), "--max-opt=1", PROGRAMS / "calls.mjs", 0.8)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command)
    assert_agrees_with_error_stack(recording)
    assert not on_cpu(recording).under(re.compile("^Builtins_"))


def test_shares_agree_with_cpu_prof(tmp_path: Path, node: Path) -> None:
    """Node 20's own profiler leaves out some inlined callers, so nothing is inlined here."""
    flags = ("--cpu-prof", f"--cpu-prof-dir={tmp_path}", "--cpu-prof-name=truth.json")
    flags += ("--no-turbo-inlining",)
    recording = rig.record(tmp_path, "-F", HZ, "--", node, *flags, PROGRAMS / "calls.mjs", 1.5)
    profile = json.loads((tmp_path / "truth.json").read_text())
    nodes = {each["id"]: each for each in profile["nodes"]}
    parents = {child: each["id"] for each in nodes.values() for child in each.get("children", [])}
    counts: collections.Counter[str] = collections.Counter()
    for sample in profile["samples"]:
        names, at = set(), sample
        while at:
            names.add(nodes[at]["callFrame"]["functionName"])
            at = parents.get(at)
        counts.update(names if "round" in names else ())

    stacks = on_cpu(recording).under(named("round"))
    for name in ("price", "tax", "descend", "mix"):
        share, true = stacks.time(named(name)) / stacks.time(), counts[name] / counts["round"]
        ours = rig.sampling_error(true * stacks.time(), HZ) / stacks.time()
        theirs = rig.sampling_error(counts[name], 1) / counts["round"]
        assert abs(share - true) <= (ours**2 + theirs**2) ** 0.5 < true, name


def test_names_hold_while_the_heap_moves_and_code_is_freed(tmp_path: Path, node: Path) -> None:
    flags = ("--expose-gc", "--compact-on-every-full-gc", "--no-compilation-cache")
    recording = rig.record(tmp_path, "-F", HZ, "--", node, *flags, PROGRAMS / "churn.mjs", 1.5)
    stacks = on_cpu(recording)
    made = re.compile(r"(?:outer_|inner_|made_)(\d+)")
    numbers = [set(made.findall(";".join(stack))) for stack in stacks]
    assert max(map(len, numbers)) == 1
    assert len(set().union(*numbers)) > 10
    assert stacks.time(named("visit"), re.compile("^outer_")) > 0.5 * stacks.time(named("visit"))
    assert stacks.time(named("visit"), "<GC>") > 0
    collecting = re.compile("^v8::internal::Heap::PerformGarbageCollection")
    assert stacks.time("<GC>", collecting) == stacks.time("node::Start", collecting)


def test_workers_and_addons_in_a_running_container(tmp_path: Path, node: Path) -> None:
    addon = tmp_path / "addon.node"
    rig.run("cc", "-O2", "-shared", "-fPIC", "-o", addon, PROGRAMS / "addon.c")
    with rig.background(*rig.NAMESPACE, node, PROGRAMS / "server.mjs", addon) as process:
        assert rig.read_line(process) == "ready"
        pid = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        recording = rig.record(tmp_path, "-F", HZ, "-p", pid, "-d", "1s")

    assert [each["title"] for each in recording.json()["processes"]] == ["node server.mjs"]
    stacks = recording.stacks("--by", "thread")

    def thread(name: str) -> rig.Stacks:
        return stacks.under(re.compile(rf"^{name} \(\d+\)$"))

    relayed = (named("callAddon"), re.compile("^addon_relay"), named("calledBack"))
    images = thread("resizes the customers' images")
    assert images.time("node::worker::Worker::Run", *relayed) > 0.5 * images.time() > 0
    assert images.time(*relayed) == images.time(named("calledBack"))
    search = thread("search")
    assert search.time(named("matchText"), "(regular expression)") > 0.5 * search.time() > 0
    assert thread("worker 3").time(named("awaitSignal"), "[sleep]") > 0.9
    assert re.search(r"never ran: +condition", recording.report("--comm", "worker 3"))
    assert re.search(r"(never ran|blocked on): +poll", recording.report("--tid", pid))


@pytest.mark.parametrize("version", ["static", NEWEST])
def test_tsc_is_complete_and_named(tmp_path: Path, version: str) -> None:
    node = "node" if version == "static" else program(version)
    tsc = rig.TESTS / "node_modules/typescript/lib/tsc.js"
    (tmp_path / "empty.ts").write_text("")
    command = (node, tsc, "--noEmit", "--lib", "es2022,dom", "empty.ts")
    stacks = on_cpu(rig.record(tmp_path, "-F", HZ, "--", *command, cwd=tmp_path))
    faulty = stacks.under(re.compile(r"^\[(truncated|unnamed Java|JIT code|skipped)"))
    assert faulty.time() <= 0.01 * stacks.time(), faulty
    checking = stacks.time(named("checkSourceFile"))
    assert stacks.time("node::Start", named("executeCommandLine"), named("checkSourceFile")) > (
        0.99 * checking
    )


def test_unknown_version_has_native_frames_and_one_warning(tmp_path: Path) -> None:
    command = (future_node(tmp_path), PROGRAMS / "calls.mjs", 0.3)
    recording = rig.record(tmp_path, "-F", HZ, "--", *command)
    assert (
        len(re.findall(r"is V8 \d+\.\d\d+, so its stacks are native only", recording.stderr)) == 1
    )
    stacks = on_cpu(recording)
    assert stacks.time("node::Start", "[JIT code]") > 0
    assert not stacks.under(re.compile("calls.mjs:")) and not stacks.under(UNNAMED)
