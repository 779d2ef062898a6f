"""`dwell report` as a command, on recordings with known contents."""

import io
import json
import marshal
import os
import pstats
import pty
import re
import subprocess

import pytest

import rig
import synthetic
from readers import speedscope_timelines
from synthetic import SLEEP

JSON_PY = "/usr/lib/python3.11/json/decoder.py"
MAIN, A, B, C, D = (
    ("/src/app.py", 10 * line, name) for line, name in enumerate(["main", *"abcd"], 1)
)
PATHS = {(MAIN, A, C): 4, (MAIN, A, D): 1, (MAIN, B, A, C): 1, (MAIN, B, A, D): 4}


@pytest.fixture
def builder(tmp_path):
    return synthetic.Builder(tmp_path / "profile.dwell")


@pytest.fixture
def recording(builder):
    thread = builder.thread(10, "app", 10, "app", "/system.slice/app.service")
    for path, seconds in PATHS.items():
        builder.spend(thread, seconds, (*path, "nanosleep", "hrtimer_nanosleep_[k]"), SLEEP)
    decode = (JSON_PY, 332, "JSONDecoder.decode")
    builder.spend(thread, 2, (MAIN, decode, "scan", decode, "scan", "<GC>"))
    return builder.finish(target="pid 10")


def printed(path, method, *patterns):
    stream = io.StringIO()
    getattr(pstats.Stats(str(path), stream=stream).sort_stats("cumulative"), method)(*patterns)
    return stream.getvalue()


def test_pstats_prints_stats_callers_and_callees(recording):
    path = recording.export(".pstats", "--merge-paths")
    stats = printed(path, "print_stats")
    assert "in 12.000 seconds" in stats
    assert re.search(r" 4 +0\.000 +0\.000 +10\.000 +2\.500 /src/app\.py:20\(a\)", stats)
    assert re.search(rf" 2\.000 +2\.000 {JSON_PY}:332\(JSONDecoder\.decode\)", stats)
    assert re.search(r" 1 +2\.000 +2\.000 +2\.000 +2\.000 \{GC\}", stats)
    callers = printed(path, "print_callers", r"\(a\)")
    assert re.findall(r"(\S+)  /src/app\.py:\d+\((main|b)\)", callers) == [
        ("5.000", "main"),
        ("5.000", "b"),
    ]
    assert re.search(r"5\.000  /src/app\.py:40\(c\)", printed(path, "print_callees", r"\(a\)"))


@pytest.mark.parametrize("view", [(), ("--split-paths",), ("--by", "none"), ("--native",)])
def test_pstats_has_one_root_and_every_caller_is_a_key(recording, view):
    stats = marshal.loads(recording.export(".prof", *view).read_bytes())
    assert [key for key, entry in stats.items() if not entry[4]] == [("~", 0, "[all]")]
    for primitive, calls, own, cumulative, callers in stats.values():
        assert primitive == calls >= 1
        assert own <= cumulative <= 12
        assert set(callers) <= set(stats)
        assert sum(edge[2] for edge in callers.values()) == own


def test_split_paths_keeps_each_paths_own_time(recording):
    stats = pstats.Stats(str(recording.export(".pstats", "--split-paths", "--python"))).stats
    found = {}
    for key, entry in stats.items():
        path = [key]
        while stats[path[0]][4]:
            (caller,) = stats[path[0]][4]
            path.insert(0, caller)
        found[tuple((*each[:2], each[2].split(" #")[0]) for each in path[2:])] = entry[3]
    assert {path: found[path] for path in PATHS} == PATHS


def python_entries(recording, *view):
    stats = pstats.Stats(str(recording.export(".pstats", "--python", *view))).stats
    return {name: entry[3] for (file, _, name), entry in stats.items() if file == "/src/app.py"}


def test_pstats_splits_only_the_function_that_would_mislead(recording):
    whole = {"main": 12, "b": 5, "c": 5, "d": 5}
    found = python_entries(recording)
    assert {name: found[name] for name in found if name[0] in "ab"} == {
        "a [via main]": 5,
        "a [via b]": 5,
        "b": 5,
    }
    assert found["main"] == 12
    assert python_entries(recording, "--merge-paths") == whole | {"a": 10}
    both = rig.dwell("report", recording.path, "--merge-paths", "--split-paths", check=False)
    assert both.returncode == 2


@pytest.mark.parametrize(("seconds", "is_split"), [(0.1, False), (3, True)])
def test_pstats_splits_only_above_1_percent(builder, seconds, is_split):
    thread = builder.thread(1, "app", 1, "app")
    builder.spend(thread, 100, (MAIN,))
    builder.spend(thread, seconds, (MAIN, A, C))
    builder.spend(thread, seconds, (MAIN, B, A, D))
    assert ("a" not in python_entries(builder.finish())) == is_split


def test_names_in_any_script_reach_pstats_exactly(builder):
    frames = [("/é.py", 1, name) for name in ("größe", "функция", "函数", "𠮷")]
    builder.spend(builder.thread(1, "[all]", 1, "t"), 1, frames)
    stats = pstats.Stats(str(builder.finish().export(".pstats"))).stats
    assert set(frames) < set(stats)
    assert stats["~", 0, "[all]"][4] == {}


def test_speedscope_has_stacks_whose_text_is_too_much_to_keep(builder):
    """Each comes twice, and together they take 5 MB."""
    thread, trunk = builder.thread(1, "app", 1, "app"), [f"f{depth}" for depth in range(1200)]
    paths = [(*trunk, f"leaf{number}") for number in range(1000)]
    top = builder.stack(trunk)
    stacks = [builder.intern("stack", top, builder.function(path[-1]), 0) for path in paths]
    for turn, stack in enumerate(stacks * 2):
        builder.insert("sample", thread, 0, turn * 10**7, 10**7, 0, stack, 0, 0)
    builder.insert("ledger", thread, 0, 20 * 10**9, 0, 0, 0, 1)
    builder.ends[thread] = 20 * 10**9
    [timeline] = speedscope_timelines(builder.finish()).values()
    assert timeline == [(path, 0.01) for path in paths * 2]


def test_it_reads_profile_dwell_and_prints_the_summary(recording, tmp_path):
    result = rig.dwell("report", cwd=tmp_path)
    assert result.stderr == ""
    assert result.stdout.startswith("12.0 s of pid 10: 1 thread in 1 process")
    for words in (
        "cgroup /system.slice/app.service",
        "timer 10.0 s",
        "gc 2.00 s",
        "< a < b < main",
    ):
        assert words in result.stdout
    assert "\033" not in result.stdout
    assert os.listdir(tmp_path) == ["profile.dwell"]


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal_unless_refused(recording, no_colour):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "NO_COLOR": no_colour}
    rig.dwell("report", recording.path, "--limit", 1, stdout=theirs, env=environment)
    assert (b"\033[1m" in os.read(ours, 4096)) == (not no_colour)
    refusal = rig.dwell("report", recording.path, "-f", "pstats", stdout=theirs, check=False)
    assert "binary" in refusal.stderr
    os.close(ours)
    os.close(theirs)


def test_each_ending_picks_its_format(recording, tmp_path):
    names = {"a.txt": "12.0 s", "a.json": "{\n", "a.folded": "app;", "a.speedscope.json": '{"$s'}
    assert recording.report(*(f"-o{tmp_path / name}" for name in names)) == ""
    for name, start in names.items():
        assert (tmp_path / name).read_text().startswith(start)
    recording.report("-f", "json", "-o", tmp_path / "a.txt")
    (thread,) = json.loads((tmp_path / "a.txt").read_text())["threads"]
    assert (thread["cgroup"], thread["wall_ns"]) == ("/system.slice/app.service", 12e9)


def test_options_reach_the_view(recording):
    assert recording.stacks("--from", 3, "--to", "-6500ms").time() == 2.5
    assert recording.stacks("--mode", "cpu", "--python", "--no-gc", "--by", "thread") == {
        ("app (10)", "app (10)", "main (/src/app.py:10)")
        + ("JSONDecoder.decode (json/decoder.py:332)",) * 2: 2
    }
    assert recording.json("--activity", "in b=^b$")["activities"]["in b"] == 5e9
    assert rig.Stacks.from_collapsed(recording.report(recording.path, "-fcollapsed")).time() == 24


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--mode", "io"], 2, "wall, cpu, off-cpu or gil"),
        (["--sort", "or"], 2, "--sort takes self"),
        (["--from", "soon"], 2, "--from takes a time"),
        (["--from", "2", "--to", "1"], 2, "later than --from"),
        (["--comm", "("], 2, "bad --comm pattern"),
        (["--activity", "gc"], 2, "NAME=REGEX"),
        (["-hide-idle"], 2, "unknown option"),
        (["--limit"], 2, "needs a value"),
        (["-p", "me"], 2, "-p takes ids"),
        (["-f", "xml"], 2, "-f takes text, json"),
        (["-o", "a.xml"], 2, "can't tell the format"),
        (["-o", "missing/a.txt"], 1, "missing/a.txt"),
        (["-o", "/dev/full"], 1, "No space left"),
        (["-p", "11", "-o", "a.txt"], 1, "holds app (pid 10)"),
        (["other.dwell"], 1, "No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(recording, arguments, status, words):
    result = rig.dwell("report", *arguments, cwd=recording.path.parent, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr
    assert result.stderr.count("\n") == 1
    assert os.listdir(recording.path.parent) == ["profile.dwell"]


def test_a_loss_is_a_warning_even_when_quiet(builder):
    builder.spend(builder.thread(1, "p", 1, "p"), 1, ["[lost]"])
    builder.insert("loss", "samples", 99, "samples were dropped")
    recording = builder.finish()
    result = rig.dwell("report", recording.path, "-q", "-f", "collapsed")
    assert result.stdout == "p;[lost] 1000000\n"
    assert "dwell: warning: 99 samples were dropped\n" in result.stderr
    assert recording.json()["samples"] == {"total": 99, "complete": 0, "truncated": 0, "lost": 99}


def test_a_closed_pipe_is_quiet_and_spares_other_outputs(recording, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [rig.DWELL, "report", recording.path, "-o", "-", "-o", tmp_path / "a.json"],
        stdout=writer,
        stderr=subprocess.PIPE,
        check=True,
    )
    os.close(writer)
    assert result.stderr == b""
    assert json.loads((tmp_path / "a.json").read_text())["duration_ns"] == 12e9
