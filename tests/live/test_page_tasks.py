"""With --tasks, the page and top show task time, as the program's own clocks have it."""

import re

import pytest
from pytest import approx

import browser
import rig
from page_parts import functions, totals

GOROUTINES = 20


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    program = tmp_path_factory.mktemp("tasks") / "goroutines"
    rig.run("go", "build", "-o", program, rig.TESTS / "workloads/goroutines.go")
    return program, "sites", GOROUTINES, 3


def test_the_page(command, tmp_path):
    recording = rig.record(tmp_path, "--", *command)
    waits = ("onTimer", "onChannel", "onLock")
    with browser.tab() as tab:
        tab.do("open", recording.export(".html", "--tasks"))
        rows = functions(tab)
        assert sum(rows[f"main.{name}"]["Total"] for name in waits) == approx(
            sum(recording.measured[name] for name in waits), rel=0.15
        )
        assert sum(totals(tab)) == approx(recording.stacks("--tasks").time())
        tab.press("2")
        shown = tab.do("evaluate", "document.body.innerText")
        assert "task time" in shown and "Suspended" in shown
        assert not re.search("Exact|Sleep|Time order|[Tt]hreads", shown)

        tab.do("open", recording.export(".html"))
        assert "main.onChannel" not in [
            name for name, row in functions(tab).items() if row["Total"] > 3
        ]


def test_top(command):
    text = rig.dwell("top", "--tasks", "--since-start", "--", *command).stdout
    suspended = float(re.findall(r"\. suspended ([\d.]+) s", text)[-1])
    clocks = dict(re.findall(r"^time (on\w+) (\d+)$", text, re.MULTILINE))
    assert suspended == approx(sum(map(int, clocks.values())) / 1e9, rel=0.2)
