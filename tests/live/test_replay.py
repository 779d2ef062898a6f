"""A snapshot can be saved and replayed, and a recording counts why its stacks fall short."""

import re
import sys

import rig

PLACES = rig.BUILD / "native/places-bfd"


def test_a_saved_case_is_small_and_replays_without_root(tmp_path):
    case = tmp_path / "signal.case"
    rig.run(sys.executable, rig.TESTS / "replay/make_case.py", case, rig.BUILD / "replay/signal")
    assert case.stat().st_size < 64 << 10
    replay = ("setpriv", "--bounding-set=-all", rig.BUILD / "replay/replay", case)
    assert rig.run(*replay).stdout.endswith("\ncomplete\n")
    case.write_text(re.sub("^expect 0x", "expect 0x1", case.read_text(), count=1, flags=re.M))
    assert rig.run(*replay, check=False).returncode == 1


def reasons(recording):
    """Samples by reason, once JSON and the summary are seen to agree."""
    profile = recording.json()
    found = profile["quality"]["reasons"]
    counts = {code: row["samples"] for code, row in found.items()}
    assert sum(counts.values()) == profile["samples"]["truncated"]
    assert sum(row["ns"] for row in found.values()) == profile["quality"]["truncated_ns"]
    for code, count in counts.items():
        assert re.search(rf"\b{count}\s+{code}\b", recording.report())
    return counts


def test_a_native_stack_that_is_too_deep(tmp_path):
    recording = rig.record(tmp_path, "--", PLACES, "recursion", 200, 30000)
    assert reasons(recording)["too_deep"] > 0


def test_python_stacks_that_are_torn_or_too_deep(tmp_path):
    cases = (rig.TESTS / "workloads/python_cases.py", "deep", "corrupts")
    counts = reasons(rig.record(tmp_path, "-F", 999, "--", "/usr/bin/python3", *cases))
    assert counts["script_too_deep"] >= 1
    assert counts["script_torn"] >= 4
