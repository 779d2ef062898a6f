"""`dwell report` at and past its limits, under a cap on memory and CPU time."""

import json
import os
import resource

import pytest

import rig
import synthetic

FORMATS = ("text", "json", "collapsed", "pstats", "speedscope", "html", "svg", "pprof", "trace")
MB = 1 << 20
# Far above what any of these needs, unless its cost grows as a square.
CPU_SECONDS = 60


def numbers(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"


def altered(folder, sql):
    """A second in `app;main`, and then the SQL."""
    builder = synthetic.Builder(folder / "profile.dwell")
    builder.spend(builder.thread(1, "app", 1, "app"), 1, ["main"])
    builder.db.executescript(sql)
    return builder.finish().path


def report(path, *arguments, memory=512 * MB, file_size=resource.RLIM_INFINITY, check=True):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))

    return rig.dwell("report", "-q", path, *arguments, cwd=path.parent, preexec_fn=cap, check=check)


def in_every_format(path):
    """Returns the json, the collapsed stacks and the warnings."""
    for name in set(FORMATS) - {"json", "collapsed"}:
        report(path, "-f", name, "-o", os.devnull)
    result = report(path, "-f", "json")
    stacks = rig.Stacks.from_collapsed(report(path, "-f", "collapsed").stdout)
    return json.loads(result.stdout), stacks, result.stderr


def chain(depth):
    """Makes the sample's stack `main` so many times over."""
    return f"""{numbers(depth - 1)} INSERT INTO stack SELECT i + 1, i, 1, 0 FROM n;
        UPDATE sample SET stack = {depth};"""


def threads(count):
    """Makes so many threads, each like the first."""
    return f"""{numbers(count - 1)}
        INSERT INTO thread SELECT i + 1, 1, i + 1, 't' || i, '', 0 FROM n;
        INSERT INTO sample SELECT id, 0, 0, weight_ns, 0, stack, 0, 0, 0, 0 FROM thread, sample
            WHERE id > 1;
        INSERT INTO ledger SELECT id, 0, cpu_ns, 0, 0, 0, 1 FROM thread, ledger WHERE id > 1;"""


def test_a_stack_may_be_of_any_depth(tmp_path):
    _, stacks, _ = in_every_format(altered(tmp_path, chain(200_000)))
    assert stacks == {("app",) + ("main",) * 200_000: 1}


def test_there_may_be_any_number_of_threads(tmp_path):
    found, stacks, _ = in_every_format(altered(tmp_path, threads(50_000)))
    assert len(found["threads"]) == stacks.time() == found["cpu_ns"] / 1e9 == 50_000


def test_four_years_cost_no_more_than_a_second(tmp_path):
    builder = synthetic.Builder(tmp_path / "profile.dwell")
    seconds = 4 * 365 * 86400
    builder.spend(builder.thread(1, "app", 1, "app"), seconds, ["main"], synthetic.SLEEP)
    found, stacks, warnings = in_every_format(builder.finish().path)
    assert (found["sleep_ns"], stacks.time(), warnings) == (seconds * 10**9, seconds, "")


@pytest.mark.parametrize(
    ("length", "shown"), [(4095, "x" * 4095), (4096, "x" * 4092 + "…")], ids=["at", "past"]
)
def test_a_long_name_is_cut_and_marked(tmp_path, length, shown):
    name = f"printf('%.*c', {length}, 'x')"
    path = altered(tmp_path, f"UPDATE function SET name = {name}; UPDATE process SET name = {name}")
    assert in_every_format(path)[1] == {(shown, shown): 1}


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE function SET name = zeroblob(2 << 20)",
        "UPDATE stack SET id = 2000000000",
        "UPDATE stack SET parent = id",
    ],
)
def test_what_no_recorder_writes_is_damage_and_its_time_is_kept(tmp_path, sql):
    result = report(altered(tmp_path, sql), "-f", "collapsed", memory=128 * MB)
    assert result.stdout == "app;[lost] 1000000\n"
    assert "damaged" in result.stderr


def test_a_view_too_large_for_memory_is_refused_with_a_remedy(tmp_path):
    path = altered(tmp_path, chain(5000) + threads(5000))
    result = report(path, "--by", "thread", "-o", "a.json", memory=128 * MB, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith("dwell: not enough memory for the profile; narrow it with")
    assert os.listdir(tmp_path) == ["profile.dwell"]
    report(path, "--by", "thread", "-t", 7, "-o", "a.json", memory=128 * MB)


def test_an_output_that_cannot_be_written_whole_leaves_the_older_file(tmp_path):
    path = altered(tmp_path, chain(100))
    for name in FORMATS:
        (tmp_path / "out").write_text("older")
        result = report(path, "-f", name, "-o", "out", file_size=20, check=False)
        line = "dwell: can't write out: File too large; raise 'ulimit -f', or write elsewhere\n"
        assert (result.returncode, result.stderr) == (1, line)
        assert (tmp_path / "out").read_text() == "older"
        assert sorted(os.listdir(tmp_path)) == ["out", "profile.dwell"]


def test_there_is_room_for_26_activities(tmp_path):
    path = altered(tmp_path, "")
    options = [f"--activity=a{number}=main" for number in range(27)]
    found = json.loads(report(path, "-f", "json", *options[:26]).stdout)
    assert found["activities"]["a25"] == 1e9
    assert "'a26' is past the limit" in report(path, *options, check=False).stderr
