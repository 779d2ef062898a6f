"""Other profilers' files, made by their own tools, against what those tools say of them."""

import cProfile
import gzip
import json
import marshal
import os
import pstats
import re
import signal
import subprocess
from collections import Counter

import pytest
from pytest import approx

import browser
import rig
import scenes

STACKS = "main;parse;copy 7\nmain;a b(int, char) 2;vfs_read_[k] 3\nmain 5\nmain;parse;copy 1\n"
COUNTS = {"main;parse;copy": 8, "main;a b(int, char) 2;vfs_read_[k]": 3, "main": 5}


def summary(path, *options):
    return json.loads(rig.dwell("report", path, "-f", "json", *options).stdout)


def column(document, key):
    sums = Counter()
    for function in document["functions"]:
        sums[function["name"]] += function[key]
    return +sums


def saved(folder, content, name="profile"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def counts(path):
    lines = rig.dwell("report", path, "-f", "collapsed").stdout.splitlines()
    return {stack.replace(")_2", ") 2"): int(n) for stack, n in (x.rsplit(" ", 1) for x in lines)}


def refusal(*arguments, command="report"):
    result = rig.dwell(command, *arguments, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


@pytest.mark.parametrize(
    "content",
    [
        STACKS,
        STACKS.replace("\n", "\r\n").rstrip(),
        STACKS.replace("\n", "\r"),
        "\ufeff# made on Monday 12\n\n" + STACKS.replace("\n", " \n\n"),
        STACKS.replace(" 7", "\t7.0"),
        gzip.compress(STACKS.encode(), mtime=0),
    ],
    ids=["plain", "crlf", "cr", "marked", "tab", "gzip"],
)
def test_collapsed_stacks_as_people_save_them(tmp_path, content):
    path = saved(tmp_path, content, "any.json")
    assert counts(path) == COUNTS
    assert summary(path)["warnings"] == []


def test_unreadable_lines_are_counted(tmp_path):
    path = saved(tmp_path, f"My profile\n{STACKS}main;x -3\nmain;y\n")
    assert counts(path) == COUNTS
    assert re.search("3 lines .* the first is line 1", rig.dwell("report", path).stderr)


def test_counts_stay_counts_in_every_format(tmp_path):
    path = saved(tmp_path, STACKS)
    text = rig.dwell("report", "-", input=STACKS).stdout
    assert "16 counts" in text and re.search(r" 5 +31.2% +16 +100% +main\n", text)
    assert not re.search(r"\d (us|ms|s)\b|cpu|Hz|sleep", text, re.IGNORECASE)
    for ending in (".dwell", ".pb.gz", ".speedscope.json", ".folded"):
        rig.dwell("report", path, "-o", tmp_path / f"out{ending}")
        assert counts(tmp_path / f"out{ending}") == COUNTS, ending
        assert summary(tmp_path / f"out{ending}")["unit"] == "count"
    assert "of 16 total" in rig.run("go", "tool", "pprof", "-top", tmp_path / "out.pb.gz").stdout
    picture = rig.dwell("report", path, "-f", "svg").stdout
    assert "8, 50.00%" in picture and not re.search(r"\d ms|on CPU", picture)
    assert summary(path, path)["total"] == 32


def test_the_pages_show_only_what_there_is(tmp_path):
    path, page = saved(tmp_path, STACKS), tmp_path / "page.html"
    with browser.tab() as tab:
        rig.dwell("report", path, "-o", page)
        tab.do("open", page)
        shown = tab.do("evaluate", "document.body.innerText")
        assert "counts 16" in shown and "copy" in shown
        assert not re.search(r"CPU|Sleep|\d [µmn]?s\b|Time order|Waits", shown)
        rig.dwell("diff", path, saved(tmp_path, STACKS + "main;new 900\n", "after"), "-o", page)
        tab.do("open", page)
        shown = tab.do("evaluate", "document.body.innerText")
        assert "+900" in shown and not re.search(r"CPU|\d [µmn]?s\b", shown)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--mode", "cpu"), "no threads' states"),
        (("--from", 1), "no time order"),
        (("--causes",), "no waits"),
        (("--critical-path",), "no waits"),
        (("--wakers",), "no waits"),
        (("--tasks",), "no tasks"),
        (("--by", "thread"), "no processes or threads"),
        (("-f", "trace"), "needs threads' timelines"),
        (("-f", "pstats"), "needs times"),
        (("--measure", "cpu"), "just one thing"),
    ],
)
def test_what_a_file_lacks_is_refused(tmp_path, options, words):
    assert words in refusal(saved(tmp_path, STACKS), *options)


def test_files_that_cant_be_read(tmp_path):
    for content, words in (
        (b"PERFILE2\x68\0\0\0", f"perf script -i {tmp_path}/profile | dwell report -"),
        (STACKS.encode("utf-16"), "UTF-16"),
        (gzip.compress(STACKS.encode())[:-9], "cut short"),
        ("Dear all,\nsee page 3\nof the report.\n", "not a dwell recording, nor collapsed"),
        ('{"traceEvents": []}', "not speedscope's"),
        ('{"a":' + "[" * 100000, "too deep"),
        (marshal.dumps({("f", 1, "g"): (1, 1, 0.5, 0.5, {})})[:-5], "cut short"),
    ):
        assert words in refusal(saved(tmp_path, content))
    with (tmp_path / "huge").open("w") as file:
        file.truncate(2**30 + 1)
    assert "up to 1 GB" in refusal(tmp_path / "huge")
    own, other = scenes.server(tmp_path / "own.dwell").path, saved(tmp_path, STACKS)
    assert "can't be added up" in refusal(own, other)
    assert "can't be compared" in refusal(own, other, command="diff")


def test_an_interrupted_import_leaves_no_file(tmp_path):
    options = {"stdin": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with rig.background(rig.DWELL, "report", "-", **options) as process:
        rig.wait_until(lambda: list(tmp_path.glob(".*-wal")))
        process.terminate()
        assert process.wait(rig.TIMEOUT) == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_a_diff_of_counts_knows_their_error(tmp_path):
    def causes(before, after):
        paths = [saved(tmp_path, f"m;f {n}\nm;g 101\n", str(n)) for n in (before, after)]
        rows = json.loads(rig.dwell("diff", *paths, "-f", "json").stdout)["functions"]
        return [(row["name"], row["change"]) for row in rows if row.get("role") == "cause"]

    assert causes(20, 30) == []
    assert causes(2000, 3000) == [("f", 1000)]


@pytest.fixture(scope="module")
def perf_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("perf")
    (folder / "a b").symlink_to(rig.workload("regression"))
    options = ("-e", "cpu-clock", "-e", "page-faults", "-F", 499, "-g", "-N")
    rig.run("perf", "record", *options, "-o", folder / "perf.data", "--", folder / "a b")
    return folder / "perf.data"


@pytest.mark.parametrize(
    "fields",
    [(), ("--header", "-F", "+pid"), ("-G",), ("-F", "comm,tid,period,event,ip,sym,dso")],
    ids=" ".join,
)
def test_perf_script_agrees_with_perf_report(perf_data, tmp_path, fields):
    path = saved(tmp_path, rig.run("perf", "script", "-i", perf_data, *fields).stdout)
    options = ("--stdio", "--no-children", "-g", "none", "-F", "period,sym", "-t", "|")
    sections = rig.run("perf", "report", "-i", perf_data, *options).stdout.split("# Samples:")[1:]
    for event, unit in (("cpu-clock", "nanoseconds"), ("page-faults", "count")):
        (section,) = (each for each in sections if f"'{event}" in each)
        document = summary(path, "--measure", event)
        assert (document["unit"], document["warnings"]) == (unit, [])
        assert document["total"] == int(re.search(r"Event count.*: (\d+)", section)[1])
        theirs = Counter()
        for period, name in re.findall(r"^ *(\d+) *\|\[.\] (?!0x)(\S+)", section, re.MULTILINE):
            theirs[name] += int(period)
        assert theirs and {name: column(document, "self")[name] for name in theirs} == theirs
        assert "a b" in {thread["name"] for thread in document["threads"]}
    assert "choose one with --measure" in summary(path)["warnings"][0]


def test_perf_script_has_a_time_order(tmp_path):
    sample = (
        "w 1:x 7/8 [001] {}: 10 cycles:u:\n\tf0 f(int (*)())+0x1 (/a (deleted))\n\t10 main (/a)\n\n"
    )
    path = saved(tmp_path, "".join(map(sample.format, (5.0, 6.0, 7.5))) + "junk\n\t10 lost (/a)\n")
    assert counts(path) == {"w 1:x;main;f(int (*)())": 30}
    assert summary(path, "--from", 0.5, "-t", 8)["total"] == 20
    assert "2 lines" in summary(path)["warnings"][0]


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    env = os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(rig.BUILD / "go-cache")}
    rig.run("go", "run", rig.TESTS / "symbols/profiled.go", cwd=folder, env=env)
    return folder


@pytest.mark.parametrize("kind", ["cpu", "alloc_space"])
def test_gos_profiles_agree_with_pprof(go_profiles, kind):
    path = go_profiles / kind
    options = ("-top", "-nodefraction=0", f"-sample_index={kind}")
    top = rig.run("go", "tool", "pprof", *options, "-unit=" + ["B", "ns"][kind == "cpu"], path)
    rows = re.findall(
        r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(\S*inline\))?$",
        top.stdout,
        re.MULTILINE,
    )
    document = summary(path, "--measure", kind)
    assert len(rows) > 3 and document["total"] == int(
        re.search(r"of (\d+)\w* total", top.stdout)[1]
    )
    assert column(document, "self") == {name: int(own) for own, _, name in rows if int(own)}
    assert column(document, "total") == {name: int(total) for _, total, name in rows}
    assert kind in refusal(path, "--measure", "joules")


def test_speedscope_samples_and_events(tmp_path):
    events = zip("OOCOCC", (0, 1, 1, 0, 0, 0), (0, 1, 3.5, 4, 6, 10), strict=True)
    document = {
        "profiles": [
            {"events": [{"at": at, "frame": frame, "type": kind} for kind, frame, at in events]}
            | {"name": "one", "type": "evented", "unit": "milliseconds"},
            {"samples": [[0, 1], [], [0, 9], [1]], "weights": [0.25, 5, 5, 0.5]}
            | {"name": "two", "type": "sampled", "unit": "seconds"},
        ],
        "shared": {"frames": [{"name": "a"}, {"name": "b", "file": "b.js", "line": 3}]},
    }
    path = saved(tmp_path, json.dumps(document, indent=1))
    assert counts(path) == {
        "one;a": 5500,
        "one;a;b": 2500,
        "one;a;a": 2000,
        "two;a;b": 250000,
        "two;b": 500000,
    }
    assert "1 sample of" in summary(path)["warnings"][0]
    del document["profiles"][0]["events"][2]
    assert "don't nest" in refusal(saved(tmp_path, json.dumps(document)))


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + max(fibonacci(n - 2), 0)


@pytest.mark.parametrize("version", [1, 2, 4])
def test_pstats_agrees_with_pstats(tmp_path, version):
    profiler = cProfile.Profile()
    profiler.runcall(lambda: json.dumps([fibonacci(15)], indent=1))
    stats = pstats.Stats(profiler)
    path = saved(tmp_path, marshal.dumps(stats.stats, version))
    rig.dwell("report", path, "-o", tmp_path / "kept.dwell")
    document = summary(tmp_path / "kept.dwell")
    assert document["total"] == approx(stats.total_tt * 1e9, abs=len(stats.stats))
    assert {
        (row["file"] or "~", row["first_line"], row["name"]): [
            row["calls"],
            row["self"],
            row["total"],
        ]
        for row in document["functions"]
    } == {
        key: approx([calls, own * 1e9, total * 1e9], abs=1)
        for key, (_, calls, own, total, _) in stats.stats.items()
    }
    assert re.search(r" 1973  fibonacci \(", rig.dwell("report", path).stdout)
    assert not any(";" in stack for stack in counts(path))
    assert "needs call paths" in refusal(path, "-f", "html")
