"""Each language's frames, against its program's own clock, in a guest with no compiler."""

import functools
import os
import platform
import re
import shlex
from pathlib import Path

import pytest

import rig
from node_rig import assert_agrees_with_error_stack
from task_rig import assert_sites

# A guest's CPUs take turns of 4 ms, so a faster timer would miss ticks.
HZ = 199
HERE = Path(__file__).parent
WORKLOADS = rig.BUILD / "workloads"
JAVA = (next(Path("/usr/lib/jvm").glob("java-17-*/bin/java")), "-XX:-UsePerfData", "-cp", WORKLOADS)
NODES = Path(os.environ["NODES"])
CALLS = rig.TESTS / "node/calls.mjs"
LINGER = ("--require", HERE / "linger.cjs")
# An emulated dwell takes seconds to recognise the interpreter.
AFTER_A_PAUSE = """import asyncio, sys, time
time.sleep(5)
del sys.argv[0]
exec(compile(open(sys.argv[0]).read(), sys.argv[0], "exec"))"""
PYTHON = ("/usr/bin/python3", "-c", AFTER_A_PAUSE)

# The command, and a function's label.
PROGRAMS = {
    "python": ((*PYTHON, HERE / "paths.py"), r"{} .*paths\.py"),
    "go": ((WORKLOADS / "paths-go",), r"main\.{}$"),
    "ruby": (("/usr/bin/ruby", "--disable-gems", HERE / "paths.rb"), r"(\w+#)?{} .*paths\.rb"),
    "php": (("/usr/bin/php8.2", "-n", HERE / "paths.php"), r"{} .*paths\.php"),
    "java": ((*JAVA, "Paths"), r"Paths\.{}\b"),
    **{
        node.name: ((node, *LINGER, HERE / "paths.mjs"), r"{} .*paths\.mjs")
        for node in NODES.iterdir()
    },
}
# A Node, and the last of V8's four tiers that it may use.
TIERS = {"interpreted": ("node24", 0), "baseline": ("node20", 1)}
TIERS |= {"maglev": ("node26", 2), "turbofan": ("node22", 3)}


def record_apart(folder: Path, *command: object) -> rig.Recording:
    """A guest's CPU takes its tick just after its turn begins, along with any wake-up. On a CPU
    that dwell shared, the tick would find dwell, and the time between turns would go unsampled.
    """
    options = ("-F", HZ, "--buffer-size", "128M", "--", "taskset", "-c", 1)
    first_cpu = functools.partial(os.sched_setaffinity, 0, {0})
    return rig.record(folder, *options, *command, timeout=1800, preexec_fn=first_cpu)


@pytest.fixture(scope="module")
def recorded(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> rig.Recording:
    """All in one, since loading the BPF programs is what takes longest under emulation."""
    commands = {name: command for name, (command, _) in PROGRAMS.items()}
    for name, (node, tier) in TIERS.items():
        commands[name] = (NODES / node, f"--max-opt={tier}", *LINGER, CALLS, 2)
    tell_pid = ("sh", "-c", 'echo $$; exec "$@"', "sh")
    script = "; ".join(
        f"{shlex.join(map(str, (*tell_pid, *command)))} | sed 's/^/{name}:/'"
        for name, command in commands.items()
        if any(item.name.endswith(f"[{name}]") for item in request.session.items)
    )
    recording = record_apart(tmp_path_factory.mktemp("languages"), "sh", "-c", script)
    print(recording.stderr.partition("Data quality")[2])
    return recording


def part_of(whole: rig.Recording, name: str) -> tuple[rig.Recording, str]:
    """The recording with only what one program printed, and that program's pid."""
    pid, *lines = re.findall(rf"^{name}:(.*)", whole.stdout, re.MULTILINE)
    return rig.Recording(whole.path, "\n".join(lines)), pid


def largest(stacks: rig.Stacks, count: int = 10) -> str:
    """For a failure's message."""
    rows = sorted(stacks.items(), key=lambda row: -row[1])[:count]
    return "\n".join(f"{seconds:.4f} {';'.join(stack)}" for stack, seconds in rows)


def test_the_guest_has_no_library_for_bpf_or_dwarf() -> None:
    folder = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
    assert list(folder.glob("libc.so*"))
    for name in ("bpf", "dw", "elf", "Zydis", "microhttpd", "yajl", "protobuf-c"):
        assert not list(folder.glob(f"lib{name}.so*"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_function_has_its_time(recorded: rig.Recording, name: str) -> None:
    recording, pid = part_of(recorded, name)
    _, label = PROGRAMS[name]
    main, compute, recurse, nap = (
        re.compile("^" + label.format(word)) for word in ("main", "compute", "recurse", "nap")
    )
    stacks = recording.stacks("--no-kernel", "--pid", pid)
    truncated = stacks.under("[truncated]")
    print(largest(stacks.under(compute), 3), f"{truncated.time()} s truncated:", sep="\n")
    print(largest(truncated))
    measured = recording.measured
    rig.assert_sampled(stacks.time(main, compute), measured["compute"], HZ)
    rig.assert_sampled(stacks.time(main, nap), measured["nap"], HZ, stretches=2)
    assert stacks.under(main, compute, recurse, recurse, recurse)
    assert stacks.under(recurse) == stacks.under(main, compute, recurse) | truncated.under(recurse)
    if name == "python":
        assert "a name too long for the kernel" in recording.report("-f", "json", "--pid", pid)


@pytest.mark.parametrize("toolchain", ["debian", "newest"])
def test_go_across_its_stacks(tmp_path: Path, toolchain: str) -> None:
    recording = rig.record(tmp_path, "-F", HZ, "--", WORKLOADS / f"switches-{toolchain}", 600)
    stacks = recording.stacks("--mode", "cpu", "--no-kernel")
    truncated = stacks.under("[truncated]")
    print(f"{truncated.time()} of {stacks.time()} s truncated:", largest(truncated), sep="\n")
    assert truncated.time() <= 0.01 * stacks.time()
    for part in ("callC", "nested", "onSystemStack", "readsClock"):
        found = stacks.time("runtime.goexit", "main.main", f"main.{part}")
        rig.assert_sampled(found, recording.measured[part], HZ)
    assert stacks.under("main.grow", "main.grow", "runtime.morestack", "runtime.copystack")
    assert stacks.under("main.signalled", "runtime.sigtramp")
    assert stacks.under("main.onSystemStack", "runtime.Callers", "runtime.systemstack")
    assert stacks.under("runtime.cgocallback", "main.goCallback", "main.spin")
    there_and_back = ("runtime.asmcgocall", "call_back", "crosscall2", "main.goCallback") * 2
    nested = stacks.under("main.nested", "crunch")
    assert nested and nested.under(*there_and_back, "runtime.asmcgocall", "crunch") == nested


@pytest.mark.parametrize("name", TIERS)
def test_node_agrees_with_error_stack(recorded: rig.Recording, name: str) -> None:
    recording, pid = part_of(recorded, name)
    assert_agrees_with_error_stack(recording, "--pid", pid)


@pytest.mark.parametrize(
    "command",
    [(WORKLOADS / "goroutines",), (*PYTHON, rig.TESTS / "workloads/async_tasks.py")],
    ids=["goroutines", "asyncio"],
)
def test_tasks_have_their_time(tmp_path: Path, command: tuple[Path | str, ...]) -> None:
    recording = record_apart(tmp_path, *command, "sites", 10, 10)
    assert_sites(recording, recording.measured, steady=True)
