"""Data quality tells the truth about real programs, with advice that fits each."""

import os
import re

import pytest

import javas
import rig
import synthetic

pytestmark = pytest.mark.real_machine

HZ = 999
SOURCES = rig.TESTS / "workloads"
SPIN = "import time\nwhile time.process_time() < 0.4: sum(n * n for n in range(999))"
JVM_ADVICE = re.compile(r"-XX:|jcmd|JVM")
COMPILER_ADVICE = re.compile(r"unwind.tables|compiler leaves")


def record(folder, *command, **options):
    return rig.record(folder, "-F", HZ, "--", *command, **options)


def warnings(recording):
    return re.findall(r"^dwell: warning: (.*)", recording.stderr, re.MULTILINE)


def all_said(recording):
    quality = recording.json()["quality"]
    return "\n".join(quality["warnings"] + quality["remarks"])


def complete_share(side):
    return side["complete_ns"] / side["sampled_ns"]


@pytest.fixture(scope="module")
def jvm(tmp_path_factory):
    """One that dwell can't read, beside a program whose stacks are all whole."""
    folder = tmp_path_factory.mktemp("jvm")
    rig.run("javac", "-d", folder, SOURCES / "Waits.java")
    script = 'java -XX:-UsePerfData -XX:-Inline -cp . Waits & /usr/bin/python3 -c "$1"; wait'
    return record(folder, *javas.unreadable(folder), "bash", "-c", script, "-", SPIN, cwd=folder)


def test_idle_threads_and_other_processes_do_not_flatter_a_jvm(jvm):
    profile = jvm.json()
    pid = next(process["pid"] for process in profile["processes"] if process["name"] == "java")
    by_name = {process["title"]: process for process in profile["quality"]["processes"]}
    on_cpu = jvm.stacks("--mode", "cpu").under("java")
    in_java_code = (
        on_cpu.time(re.compile(r"^\[truncated|^JavaCalls::"), "[JIT code]") / on_cpu.time()
    )
    assert in_java_code > 0.5
    assert complete_share(by_name["java"]["on_cpu"]) <= 1 - in_java_code + 1e-3
    assert re.search(rf"java \(pid {pid}\), on-CPU: complete stacks for", all_said(jvm))
    python = next(process for name, process in by_name.items() if name.startswith("python"))
    assert complete_share(python["on_cpu"]) > 0.9


def test_an_unread_jvm_is_told_once_of_each_thing_that_it_needs(jvm):
    for advice in ("its stacks are native only", "-XX:+PreserveFramePointer and a perf map"):
        assert sum(advice in warning for warning in warnings(jvm)) == 1


def test_a_jvms_waits_are_classed_without_its_methods_names(jvm):
    for name in ("timer", "lock", "condition", "condition:pool"):
        waits = jvm.thread(name)["waits"]
        assert max(waits, key=waits.get) == name.split(":")[0]


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("PyPy", ("pypy3", "-c", SPIN)),
        ("Perl", ("perl", "-e", "1 while (times)[0] < 0.2")),
    ],
)
def test_an_interpreter_that_is_not_read_is_named_in_one_warning(tmp_path, name, command):
    recording = record(tmp_path, *command)
    (warning,) = warnings(recording)
    assert f"can't read {name}'s frames" in warning
    assert not JVM_ADVICE.search(all_said(recording))
    assert "perf map" not in all_said(recording)


def test_c_called_from_go_needs_no_advice(tmp_path, tmp_path_factory):
    cache = str(tmp_path_factory.getbasetemp() / "go-cache")
    environment = os.environ | {"GOCACHE": cache, "GOPATH": cache}
    rig.run("go", "build", "-o", tmp_path / "cgo", SOURCES / "c_from_go.go", env=environment)
    recording = record(tmp_path, tmp_path / "cgo")
    assert not warnings(recording)
    assert not COMPILER_ADVICE.search(all_said(recording))
    parked = [thread["waits"] for thread in recording.json()["threads"]]
    assert sum(each["condition"] for each in parked) > sum(each["lock"] for each in parked)


def test_openssls_assembly_needs_no_advice(tmp_path):
    cipher = ("-bytes", 16384, "-evp", "aes-256-gcm")
    recording = record(tmp_path, "openssl", "speed", "-seconds", 1, *cipher)
    assert not warnings(recording)
    assert not COMPILER_ADVICE.search(all_said(recording))


def test_a_greenlets_stack_is_whole_and_has_none_of_its_starters_frames(tmp_path):
    recording = record(tmp_path, "/usr/bin/python3", SOURCES / "greenlets.py")
    working = recording.stacks().under(re.compile(r"^work \("))
    assert working.time()
    # Only in the moment of a switch, when half of its stack has been copied away.
    cut = working.under("[truncated]")
    assert cut == cut.under(re.compile(r"greenlet::|_greenlet\."))
    assert cut.time() <= 0.01 * working.time()
    assert not working.under("map_next")
    assert not warnings(recording)
    assert not COMPILER_ADVICE.search(all_said(recording))


def test_one_poor_sample_is_counted_and_changes_nothing_else(tmp_path):
    builder = synthetic.Builder(tmp_path / "a.dwell")
    thread = builder.thread(1, "app", 1, "app")
    for _ in range(100):
        builder.spend(thread, 0.01, ["main"])
    builder.spend(thread, 0.01, ["main", "asm_sysvec_call_function_[k]", "irqentry_exit_[k]"])
    builder.insert("loss", "python_missed", 1, "stacks lack their Python frames")
    recording = builder.finish()
    result = rig.dwell("report", recording.path)
    assert result.stderr == ""
    assert "- 1 stack lacks its Python frames" in result.stdout
    assert "irqentry_exit" not in result.stdout
    assert recording.json()["losses"] == {"python_missed": 1}


def test_a_clean_run_warns_of_nothing(tmp_path):
    """Each interpreter is sampled as it starts, before dwell has found it."""
    script = '/usr/bin/python3 -c "$1"; for i in 1 2 3; do /usr/bin/python3 -c pass; done'
    assert warnings(record(tmp_path, "sh", "-c", script, "-", SPIN)) == []


def test_several_outputs_share_one_warning(jvm, tmp_path):
    outputs = [word for end in ("svg", "html", "json") for word in ("-o", tmp_path / f"a.{end}")]
    lines = rig.dwell("report", jvm.path, "-q", *outputs).stderr.splitlines()
    assert len(set(lines)) == len(lines) == len(warnings(jvm))
