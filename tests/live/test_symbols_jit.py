"""Names for the code that real JIT compilers make."""

import os
import re
import shutil

import pytest

import javas
import rig
import symbols_rig as sym

pytestmark = pytest.mark.real_machine

HZ = 1999
NO_RUNTIMES = os.environ | {"DWELL_NO_RUNTIMES": "1"}
HOT = re.compile("hotLoop")
# Its own pids and its own /tmp, where runtimes leave their maps.
# The files in the working folder are copied there.
ENTER = 'mount -t tmpfs none /tmp; cp -r ./* /tmp; cd /tmp; exec "$@"'
CONTAINER = (*rig.NAMESPACE, "sh", "-ec", ENTER, "-")
JAVA = ("java", "-XX:+PreserveFramePointer", "-XX:+UseSerialGC", "-XX:-Inline")


def cpu_stacks(recording):
    return recording.stacks("--mode", "cpu", "--no-kernel")


def record_node(folder, *flags):
    """dwell would read a V8 that it knows, and need no map."""
    work = folder / "work"
    work.mkdir()
    shutil.copy(sym.SOURCES / "program.mjs", work)
    command = (*CONTAINER, "node", *flags, "program.mjs")
    return rig.record(folder, "-F", HZ, "--", *command, cwd=work, env=NO_RUNTIMES)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_in_a_container(tmp_path, flag):
    recording = record_node(tmp_path, flag)
    stacks = cpu_stacks(recording)
    rig.assert_sampled(stacks.time(HOT), 1, HZ, stolen=recording.stolen)
    assert stacks.time(re.compile("^node::Start"), HOT) > 0.95 * stacks.time(HOT)


def test_unnamed_code_adds_up_and_the_summary_names_the_remedy(tmp_path):
    recording = record_node(tmp_path)
    assert cpu_stacks(recording).time("[JIT code]") >= 1 - rig.sampling_error(1, HZ)
    assert "perf map" in recording.report("--mode", "cpu")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    rig.run("javac", "-d", folder, sym.SOURCES / "Program.java")
    return folder


def assert_java_is_named(recording):
    stacks = cpu_stacks(recording)
    rig.assert_sampled(stacks.time(re.compile(r"Program\.hotLoop")), 1, HZ, stolen=recording.stolen)
    assert stacks.time("JavaMain", HOT) > 0.95 * stacks.time(HOT)


def test_jvm_named_by_jcmd_after_its_samples_were_taken(tmp_path, classes):
    script = """
        mkfifo input output
        "$@" <input >output &
        exec 3>input
        read -r _ pid _ <output
        jcmd "$pid" Compiler.perfmap
        exec 3>&-
        wait
    """
    command = (
        *javas.unreadable(tmp_path),
        *CONTAINER,
        "sh",
        "-ec",
        script,
        "-",
        *JAVA,
        "-cp",
        ".",
        "Program",
    )
    assert_java_is_named(rig.record(tmp_path, "-F", HZ, "--", *command, cwd=classes))


def test_jvm_named_by_the_map_that_it_writes_as_its_container_ends(tmp_path, classes):
    at_exit = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
    command = (*javas.unreadable(tmp_path), *CONTAINER, *JAVA, *at_exit, "-cp", ".", "Program")
    assert_java_is_named(rig.record(tmp_path, "-F", HZ, "--", *command, cwd=classes))
