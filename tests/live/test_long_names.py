"""Output to a pipe or a file holds every name in full."""

import pytest

import rig
from synthetic import SLEEP, Builder

PROCESS, THREAD = "p" * 300, "t" * 300
RUNS, WAITS, CALLS = (f"{word}<{'a, ' * 100}b>" for word in ("runs", "waits", "calls"))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    builder = Builder(tmp_path_factory.mktemp("long") / "long.dwell")
    thread = builder.thread(1, PROCESS, 2, THREAD)
    builder.spend(thread, 1, ("main", RUNS))
    builder.spend(thread, 2, ("main", CALLS, WAITS, "do_nanosleep_[k]"), SLEEP)
    builder.spend(builder.thread(3, "other", 3, "other"), 0.5, ("main",))
    return builder.finish(target="c" * 200)


def test_the_summary(recording):
    text = recording.report()
    assert "..." not in text and "…" not in text
    for words in ("c" * 200, f"{PROCESS} (1) / {THREAD} (2)", f"running in: {RUNS} ", f"  {RUNS}"):
        assert words in text
    assert f"{WAITS} < {CALLS} < main" in text


def test_another_profilers_file():
    assert f"  {RUNS}\n" in rig.dwell("report", "-", input=f"main;{RUNS} 7\n").stdout


def test_a_diff_and_an_error(recording):
    text = rig.dwell("diff", recording.path, recording.path).stdout
    assert RUNS in text and WAITS in text
    assert THREAD in rig.dwell("report", recording.path, "-t", 9, check=False).stderr
