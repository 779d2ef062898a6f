"""The page and top say what a wait was on and who held it up, in a program where that is known."""

import json
import re
import sys

import pytest
from pytest import approx

import browser
import rig
import tmux
from page_parts import functions

# The reader waits for a lock, whose holder waits on a socket for a backend that sleeps. A crowd of
# busier threads comes between the reader's lane and theirs.
PROGRAM = """
import json, socket, sys, threading, time
path, thinking = sys.argv[1], float(sys.argv[2])
lock, held = threading.Lock(), threading.Semaphore(0)
listener, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
listener.bind(path); listener.listen(); client.connect(path)
server = listener.accept()[0]
waits = []

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass
def think(): time.sleep(thinking)
def backend():
    while server.recv(1): think(); server.send(b"x")
def fetch(): client.send(b"x"); client.recv(1)
def refresher():
    with lock: held.release(); fetch()
def read_cache():
    start = time.monotonic()
    with lock: waits.append(time.monotonic() - start)
def start(target, *args):
    thread = threading.Thread(target=target, name=target.__name__, args=args, daemon=True)
    thread.start()
    return thread

spin(0.05)
for _ in range(10): start(spin, 0.01).join()
start(backend)
start(refresher); held.acquire(); read_cache()
print(json.dumps(waits))
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("why") / "why.py"
    path.write_text(PROGRAM)
    return path


@pytest.fixture(scope="module")
def recorded(program):
    """The recording, and how long the program says that it waited."""
    path = program.with_suffix(".dwell")
    run = rig.dwell("record", "-o", path, "--", sys.executable, program, program.parent / "s", 0.7)
    return rig.Recording(path), json.loads(run.stdout)[0]


@pytest.fixture(scope="module")
def tab():
    with browser.tab() as opened:
        yield opened


def marked_rows(tab, across):
    """The rows in sight that have a cause's frame at a point in time."""
    points = [tab.in_timeline(across, row) for row in range(7)]
    tops = [tab.colour_at("#timeline canvas", (x, y - browser.LANE / 2)) for x, y in points]
    return [row for row, top in enumerate(tops) if top == tab.theme_colour("foreign")]


@pytest.mark.parametrize("view", [(), ("--causes",)], ids=("plain", "causes"))
def test_clicking_a_wait_shows_and_marks_its_chain(tab, recorded, program, view):
    recording, waited = recorded
    html = recording.export(".html", "--python", *view)
    tab.do("open", html)
    tab.press("l", "t", "y")
    start = float(re.search(r"from ([\d.]+) s", tab.text("#why-wait"))[1])
    across = (start + waited / 2) / tab.each("#selection", "e.dataset.to / 1e9")[0]
    tab.do("click", "#why-close")
    assert marked_rows(tab, across) == []

    tab.drag(tab.in_timeline(across, lane=0))
    assert re.search(r"MainThread .* \(lock\) .*, on lock .*, in read_cache", tab.text("#why-wait"))
    assert tab.times("#why-wait") == approx([waited], abs=0.1)
    steps = tab.each("#why li", "e.textContent")
    assert len(steps) == 3, steps
    assert re.match(rf"held up by refresher .* blocked in fetch .*{program.parent}/s$", steps[0])
    assert re.match(r"held up by backend .* blocked in think ", steps[1])
    assert steps[2] == "timer"
    assert marked_rows(tab, across) == [1, 2]

    tab.do("reload")
    assert tab.each("#why li", "e.textContent") == steps
    tab.press("x")
    assert tab.each("#why", "e.hidden") == [True]


def test_the_table_of_waits_and_the_search(tab, recorded, program):
    recording, waited = recorded
    tab.do("open", recording.export(".html", "--python", "--causes"))
    assert functions(tab)[f"think ({program}:13)"]["Total"] == approx(0.7, abs=0.1)
    tab.do("fill", "#search", "think")
    own, others = tab.times("#matched")
    assert (own, others) == approx((0.7, 0.7 + waited), rel=0.15)
    tab.do("fill", "#search", "[on lock")
    assert tab.times("#matched")[0] >= waited - 0.1

    tab.press("Escape", "3")
    rows = {
        row["Where ‹ its callers"].split()[0]: row
        for row in tab.table("#wait-places")
        if row["Time"] > 0.3
    }
    assert rows["read_cache"]["Longest"] == approx(waited, abs=0.1)
    assert re.search(
        r"% held up by refresher in fetch .* → .* in think .* → timer$",
        rows["read_cache"]["Main cause"],
    )
    assert not any("threading.py" in row["Where ‹ its callers"] for row in rows.values())
    assert rows["fetch"]["Object"].endswith(f"{program.parent}/s")
    tab.do("click", "#wait-places td[title^=read_cache]")
    assert "in read_cache" in tab.text("#why-wait")


def test_top(program, tmp_path):
    """The waits outlast several refreshes, at which their causes aren't known yet."""
    with tmux.terminal(tmp_path, 80, 50) as shell:
        command = (sys.executable, program, "s", 3)
        shell.enter(rig.DWELL, "top", "--python", "--", *command)
        shell.expect("ENDED")
        shell.press("c")
        shell.expect(
            r" lock +read_cache .*\n +\S+% \[on lock .*\n +\S+% \[held up by refresher\] in fetch",
            r" network +fetch .*\n +\S+% \[on unix .*s\]\n +\S+% \[held up by backend\] in think",
            r" timer +think .*\n +100% \[timer\]",
        )
        shell.press("c", "/", "MainThread", "Enter", "Enter")
        shell.expect(r"sleep \(lock\)\n.*\[on lock .*\n.*\[held up by refresher\] in fetch")
        shell.press("q")


def test_top_with_the_whole_chain(program, tmp_path):
    with tmux.terminal(tmp_path, 80, 60) as shell:
        shell.enter(rig.DWELL, "top", "--python", "--causes", "--", sys.executable, program, "s", 3)
        shell.expect("ENDED")
        shell.press("/", "MainThread", "Enter", "Enter")
        shell.expect(
            r"(?s)read_cache .*up by refresher\]\n +fetch .*by backend\]\n +think .*\[timer\]",
            without=r"(?s)read_cache .*\[still waiting\]",
        )
        shell.press("q")


def test_a_critical_path_says_that_it_is_one(tab, recorded):
    tab.do("open", recorded[0].export(".html", "--critical-path"))
    tab.press("2")
    assert "only the critical path" in tab.text("#facts")
    assert tab.text("#threads-note").startswith("Estimated")
