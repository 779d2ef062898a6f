"""The JVM's frames, against its own stack dumps, its flight recorder and its programs' clocks."""

import collections
import itertools
import json
import math
import re
import subprocess
from pathlib import Path

import pytest

import javas
import rig
import steering

HZ = 999
SOURCES = Path(__file__).parent / "java"
JAVA_FRAME = re.compile(r"^([a-z]\w*(?:\.[\w$]+)+\.[\w$<>]+)(?: \([^:]*(?::(\d+))?\))?$")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("classes"), javas.home(11)
    rig.run(home / "bin/javac", "-encoding", "UTF-8", "-d", folder, *SOURCES.glob("acme/*.java"))
    headers = (f"-I{home}/include", f"-I{home}/include/linux")
    library = ("-shared", "-fPIC", "-o", folder / "crossing.so")
    rig.run("cc", "-O2", *headers, *library, SOURCES / "crossing.c")
    return folder


def java(version, classes, *arguments):
    return (javas.home(version) / "bin/java", "-cp", classes, *arguments)


def methods(stack):
    """A stack's Java frames, as names and lines."""
    return [(found[1], int(found[2] or 0)) for found in map(JAVA_FRAME.match, stack) if found]


def named(name):
    return re.compile(f"^{re.escape(name)}( |$)")


def on_cpu(recording):
    return recording.stacks("--mode", "cpu", "--no-kernel")


def assert_nearly_whole(stacks):
    poor = re.compile(r"^\[(truncated|lost|JIT code|skipped frames)\]")
    assert stacks.time(poor) < 0.01 * stacks.time(), stacks.under(poor)


def plain(name):
    """Without the numbers that differ from run to run in a hidden class's name."""
    return re.sub(r"(?<=\$\$Lambda)\$\d+|[/+]0x[0-9a-f]+", "", name)


def dump_stacks(version, pid):
    """What jstack says, by thread id."""
    command = (javas.home(version) / "bin/jstack", pid)
    found = {}
    for block in rig.run(*command, errors="replace").stdout.split("\n\n"):
        if tid := re.search(r" nid=(\w+)", block):
            frames = re.findall(r"^\tat ([^(]+)\(.*?(?::(\d+))?\)$", block, re.MULTILINE)
            found[int(tid[1], 0)] = [(plain(name), int(line or 0)) for name, line in frames][::-1]
    return found


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        (11, "-XX:+UseG1GC"),
        (11, "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC -XX:TieredStopAtLevel=1"),
        (25, "-XX:+UseParallelGC -XX:+UseCompactObjectHeaders"),
        (25, "-XX:+UseZGC"),
    ],
)
def test_waiting_threads_are_as_jstack_has_them(tmp_path, classes, version, flags):
    command = java(version, classes, "-Xbatch", "-Xmx256m", *flags.split(), "acme.Parked")
    with rig.background(*command, stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"
        truth = dump_stacks(version, process.pid)
        recording = rig.record(tmp_path, "-p", process.pid, "-d", "300ms")
    assert "warning" not in recording.stderr
    threads = {thread["title"]: thread for thread in recording.json()["threads"]}
    ours = {name: thread for name, thread in threads.items() if ": " in name}
    assert len(ours) == 9
    assert {"timer: by reflection, ☃ 𝄞", "main", "Signal Dispatcher"} <= set(threads)
    for name, thread in ours.items():
        stacks = recording.stacks("--lines", "--tid", thread["tid"])
        stack = max(stacks, key=stacks.get)
        assert methods(stack) == truth[thread["tid"]], name
        assert rig.holds(
            stack, (named("start_thread"), named("java.lang.Thread.run"), re.compile("_.k.$"))
        )
        assert max(thread["waits"], key=thread["waits"].get) == name.split(":")[0], name


# Who may call whom among the methods of Shapes, with lambdas left out.
CALLS = {
    "main": "run",
    "spend": "inlining calls copying allocating handles crossing throwing",
    "inlining": "light heavy",
    "calls": "neverCompiled neverInlined",
    "neverCompiled": "neverInlined",
    "handles": "handled",
    "handled": "light",
    "crossing": "outward",
    "outward": "inward",
    "inward": "light",
    "throwing": "thrower",
    "thrower": "thrower",
}


@pytest.mark.parametrize(("version", "collector"), [(11, "Parallel"), (25, "G1")])
def test_each_shape_of_code_has_its_time_and_its_callers(tmp_path, classes, version, collector):
    orders = ("quiet", "exclude,*::neverCompiled", "dontinline,*::neverInlined")
    flags = (
        f"-XX:+Use{collector}GC",
        "-Xmx32m",
        "-Xbatch",
        *(f"-XX:CompileCommand={o}" for o in orders),
    )
    command = java(version, classes, *flags, "acme.Shapes", 300, classes / "crossing.so")
    recording = rig.record(tmp_path, "-F", HZ, "--", *rig.NAMESPACE, *command)
    stacks = on_cpu(recording)
    assert_nearly_whole(stacks)

    def time(*names):
        return stacks.time(*(named(f"acme.Shapes.{name}") for name in names))

    assert len(recording.measured) == 7
    for shape, true in recording.measured.items():
        rig.assert_sampled(
            on_cpu_of(recording, f"the thread that is {shape}"), true, HZ, stolen=recording.stolen
        )
        assert time(shape) > 0.5 * true
    rig.assert_sampled(
        time("inlining", "light"), recording.measured["inlining"] / 4, HZ, stolen=recording.stolen
    )
    rig.assert_sampled(
        time("inlining", "heavy"),
        recording.measured["inlining"] * 3 / 4,
        HZ,
        stolen=recording.stolen,
    )
    there_and_back = (named("acme.Shapes.outward"), "Java_acme_Shapes_outward")
    assert stacks.time(*there_and_back, named("acme.Shapes.inward")) == time("inward") > 0
    for stack in stacks.under(named("java.lang.Thread.run")):
        own = re.findall(r";acme\.Shapes\.(\w+) ", ";".join(stack))
        assert own[:1] in ([], ["spend"]), stack
        for caller, callee in itertools.pairwise(own):
            assert callee in CALLS[caller].split(), stack
    paused = recording.stacks().under(named("acme.Shapes.spend"), "<GC>")
    assert paused.time(named("acme.Shapes.allocating")) > 0


@pytest.mark.parametrize("version", [11, 25])
def test_a_thread_that_is_stopped_for_a_collection_is_at_a_safepoint(tmp_path, classes, version):
    command = java(version, classes, "-XX:+UseSerialGC", "-Xmx512m", "acme.Stopping")
    recording = rig.record(tmp_path, "-F", HZ, "--", *command)
    found = recording.thread("bystander")["activities"]["safepoint"] / 1e9
    least, most = recording.measured["collected"], recording.measured["stopped"]
    assert least > 0.05
    # Five collections, which the JVM counts in whole milliseconds.
    assert least - 0.005 - rig.sampling_error(0.005, HZ) <= found
    assert found <= most + rig.sampling_error(most, HZ)


def on_cpu_of(recording, name):
    (tid,) = (each["tid"] for each in recording.json()["threads"] if each["title"] == name)
    stacks = recording.stacks("--mode", "cpu", "--tid", tid)
    return stacks.time(named("acme.Shapes.spend"))


@pytest.fixture(scope="module", params=[11, 25])
def contended(request, tmp_path_factory, classes):
    command = java(request.param, classes, "-Xint", "-Xss4m", "acme.Contended")
    return rig.record(tmp_path_factory.mktemp("contended"), "--", *command)


@pytest.mark.parametrize("lock", ["Monitor", "Lock"])
def test_a_wait_for_a_lock_is_charged_to_what_its_holder_did(contended, lock):
    stacks = contended.stacks("--causes", "--mode", "off-cpu")
    waits, holds = (named(f"acme.Contended.{verb}{lock}") for verb in ("await", "hold"))
    assert stacks.time(waits, holds, named("acme.Virtual.spin")) > 0.2


def test_a_stack_too_deep_to_copy_keeps_its_inner_frames(contended):
    deep = contended.stacks().under(
        named("acme.Contended.recurse"), named("java.lang.Thread.sleep")
    )
    stack = max(deep, key=deep.get)
    assert "[truncated]" in stack
    assert len(methods(stack)) > 4000
    assert contended.json()["quality"]["reasons"]["too_deep"]["samples"] > 0


@pytest.mark.parametrize("thresholds", [1, 0.02], ids=("cold", "compiled"))
def test_a_virtual_thread_runs_under_its_carrier(tmp_path, classes, thresholds):
    options = ("-Xbatch", f"-XX:CompileThresholdScaling={thresholds:.2f}")
    stacks = on_cpu(
        rig.record(tmp_path, "-F", HZ, "--", *java(25, classes, *options, "acme.Virtual"))
    )
    carrier = named("jdk.internal.vm.Continuation.run")
    task, fresh, resumed = (named(f"acme.Virtual.{name}") for name in ("task", "fresh", "resumed"))
    assert stacks.time("start_thread", carrier, task, fresh) >= 0.98 * stacks.time(fresh) > 0
    assert stacks.time("start_thread", carrier, resumed) >= 0.9 * stacks.time(resumed) > 0
    for stack in stacks.under(carrier, resumed):
        depth = 21 if rig.holds(stack, [named("acme.Virtual.spin")]) else 1
        assert "[skipped frames]" in stack or rig.holds(stack, (task, *[resumed] * depth)), stack


@pytest.mark.parametrize("record", [rig.record, steering.record_haltingly])
@pytest.mark.parametrize("version", [11, 25])
def test_a_class_never_gets_the_name_of_one_that_was_unloaded(tmp_path, classes, version, record):
    command = java(version, classes, "-XX:+UseSerialGC", "acme.Reloading", 3)
    stacks = on_cpu(record(tmp_path, "-F", HZ, "--", *command))
    seen = set()
    for stack in stacks.under(re.compile("Plugin.*run")):
        (number,) = {int(number) for number in re.findall(r"Plugin(\d+)", ";".join(stack))}
        callers = set(re.findall(r"Reloading\.(odd|even)\b", ";".join(stack)))
        assert callers <= {"odd" if number % 2 else "even"}, stack
        assert callers or {"[truncated]", "[unknown method]"} & set(stack), stack
        seen.add(number)
    assert len(seen) >= 10


def assert_native_only(recording, reason):
    assert len(re.findall(f"{reason}, so its stacks are native only", recording.stderr)) == 1
    stacks = recording.stacks()
    assert stacks.time(re.compile("pthread_cond")) > 0
    assert not any(map(methods, stacks))


def test_java_8_is_refused(tmp_path):
    (tmp_path / "Empty.java").write_text("class Empty {}")
    javac = rig.conda("java8") / "bin/javac"
    assert_native_only(rig.record(tmp_path, "--", javac, tmp_path / "Empty.java"), "is Java 8")


def test_a_jvm_with_damaged_tables_is_refused(tmp_path, classes):
    library = javas.home(25) / "lib/server/libjvm.so"
    symbols = rig.run("nm", "-D", library).stdout
    stride = int(re.search(r"(\w+) . gHotSpotVMStructEntryArrayStride", symbols)[1], 16)
    with rig.background(*java(25, classes, "acme.Parked"), stdin=subprocess.PIPE) as process:
        assert rig.read_line(process) == "ready"
        maps = Path(f"/proc/{process.pid}/maps").read_text()
        with Path(f"/proc/{process.pid}/mem").open("r+b", buffering=0) as memory:
            memory.seek(int(re.search(r"^(\w+)-.*libjvm", maps, re.MULTILINE)[1], 16) + stride)
            memory.write(bytes(8))
        recording = rig.record(tmp_path, "-p", process.pid, "-d", "200ms")
    assert_native_only(recording, "make no sense")


def flight_samples(home, path):
    """The methods of each sample that the flight recorder took of a request."""
    options = ("--json", "--events", "jdk.ExecutionSample", "--stack-depth", 256)
    report = json.loads(rig.run(home / "bin/jfr", "print", *options, path).stdout)
    for event in report["recording"]["events"]:
        frames = [frame["method"] for frame in event["values"]["stackTrace"]["frames"]]
        yield {f"{each['type']['name'].replace('/', '.')}.{each['name']}" for each in frames}


def test_tomcat_under_load_is_as_the_flight_recorder_has_it(tmp_path):
    home, flight = javas.home(25), tmp_path / "flight.jfr"
    with (
        javas.tomcat(tmp_path, home) as server,
        javas.load(server),
        javas.flight_recorder(home, server.pid, flight, "settings=profile"),
    ):
        recording = rig.record(tmp_path, "-F", HZ, "-p", server.pid, "-d", "5s")
    stacks = on_cpu(recording)
    assert_nearly_whole(stacks)

    # The flight recorder takes only threads that are running Java code.
    request = "org.apache.catalina.connector.CoyoteAdapter.service"
    theirs = [sample for sample in flight_samples(home, flight) if request in sample]
    ours = collections.Counter()
    for stack, seconds in recording.stacks("--no-kernel").under(named(request)).items():
        if methods(stack[-1:]):
            ours.update(dict.fromkeys(dict(methods(stack)), seconds))
    assert len(theirs) >= 30
    # Hoeffding's inequality, for one time in a million.
    bound = sum(math.sqrt(math.log(2e6) / 2 / n) for n in (len(theirs), ours[request] * HZ))
    assert bound < 0.75
    for name, count in collections.Counter(itertools.chain(*theirs)).most_common(40):
        assert ours[name] / ours[request] == pytest.approx(count / len(theirs), abs=bound), name
