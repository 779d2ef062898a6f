"""Each language's frames, against its program's own clock, in a guest with no compiler."""

import os
import platform
import re
import shlex
from pathlib import Path

import pytest

import rig
from node_rig import assert_agrees_with_error_stack
from task_rig import assert_sites

HZ = 397
HERE = Path(__file__).parent
WORKLOADS = rig.BUILD / "workloads"
JAVA = (next(Path("/usr/lib/jvm").glob("java-17-*/bin/java")), "-XX:-UsePerfData", "-cp", WORKLOADS)
NODES = Path(os.environ["NODES"])
LINGER = ("--require", HERE / "linger.cjs")

# The command, and a function's label.
PROGRAMS = {
    "python": (("/usr/bin/python3", HERE / "paths.py"), r"{} .*paths\.py"),
    "go": ((WORKLOADS / "paths-go",), r"main\.{}$"),
    "ruby": (("/usr/bin/ruby", "--disable-gems", HERE / "paths.rb"), r"(\w+#)?{} .*paths\.rb"),
    "php": (("/usr/bin/php8.2", "-n", HERE / "paths.php"), r"{} .*paths\.php"),
    "java": ((*JAVA, "Paths"), r"Paths\.{}\b"),
    **{
        node.name: ((node, *LINGER, HERE / "paths.mjs"), r"{} .*paths\.mjs")
        for node in NODES.iterdir()
    },
}
# By a name for the process: a Node, and the last of V8's four tiers that it may use.
TIERS = {"interpreted": ("node24", 0), "baseline": ("node20", 1)}
TIERS |= {"maglev": ("node26", 2), "turbofan": ("node22", 3)}


@pytest.fixture(scope="module")
def recorded(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> tuple[rig.Recording, rig.Stacks]:
    """All in one, since loading the BPF programs is what takes longest under emulation."""
    chosen = " ".join(item.name for item in request.session.items)
    folder = tmp_path_factory.mktemp("languages")
    commands = [
        f"{shlex.join(map(str, command))} | sed 's/^time /time {name}./'"
        for name, (command, _) in PROGRAMS.items()
        if f"[{name}]" in chosen
    ]
    for name, (node, tier) in TIERS.items():
        (folder / name).symlink_to(NODES / node)
        command = (folder / name, f"--max-opt={tier}", *LINGER, rig.TESTS / "node/calls.mjs", 1.5)
        if f"[{name}]" in chosen:
            commands.append(f"{shlex.join(map(str, command))} | sed 's/^/{name}:/'")
    script = "; ".join(commands)
    recording = rig.record(
        folder, "-F", HZ, "--buffer-size", "128M", "--", "sh", "-c", script, timeout=1800
    )
    print(recording.stderr.partition("Data quality")[2])
    return recording, recording.stacks("--no-kernel")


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
def test_each_function_has_its_time(recorded: tuple[rig.Recording, rig.Stacks], name: str) -> None:
    recording, everything = recorded
    command, label = PROGRAMS[name]
    main, compute, recurse, nap = (
        re.compile("^" + label.format(word)) for word in ("main", "compute", "recurse", "nap")
    )
    program = Path(command[0]).name
    stacks = rig.Stacks({key: everything[key] for key in everything if key[0].startswith(program)})
    truncated = stacks.under("[truncated]")
    print(largest(stacks.under(compute), 3), f"{truncated.time()} s truncated:", sep="\n")
    print(largest(truncated))
    measured = recording.measured
    rig.assert_sampled(stacks.time(main, compute), measured[f"{name}.compute"], HZ)
    rig.assert_sampled(stacks.time(main, nap), measured[f"{name}.nap"], HZ, stretches=2)
    assert stacks.under(main, compute, recurse, recurse, recurse)
    assert stacks.under(recurse) == stacks.under(main, compute, recurse) | truncated.under(recurse)
    if name == "python":
        assert "a name too long for the kernel" in recording.report("-f", "json")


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
def test_node_agrees_with_error_stack(
    recorded: tuple[rig.Recording, rig.Stacks], name: str
) -> None:
    recording, _ = recorded
    told = re.search(rf"^{name}:(.*)", recording.stdout, re.MULTILINE)[1]
    assert_agrees_with_error_stack(rig.Recording(recording.path, told), "--comm", name)


@pytest.mark.parametrize(
    "command",
    [(WORKLOADS / "goroutines",), ("/usr/bin/python3", rig.TESTS / "workloads/async_tasks.py")],
    ids=["go", "asyncio"],
)
def test_tasks_have_their_time(tmp_path: Path, command: tuple[Path | str, ...]) -> None:
    recording = rig.record(tmp_path, "-F", HZ, "--", *command, "sites", 10, 10)
    assert_sites(recording, recording.measured)
