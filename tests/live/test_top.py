"""dwell top, on a terminal and off one."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import rig
import tmux

# Each parked thread's name, and how it must show.
NAMES = {
    b"parked": "parked",
    b"\x1b]2;owned\x07": "\ufffd]2;owned\ufffd",
    b"a\nb%n%s": "a\ufffdb%n%s",
    "日本語".encode(): "日本語",
    b"half\xe6": "half\ufffd",
}
THREADS = 3 + len(NAMES)
SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
TIME = r" +(-|[\d.]+ [mun]?s)"
THREAD = re.compile(rf"^ *(\d+){TIME * 4} (?:[#+.!]+ +)?(\S+)", re.MULTILINE)
FUNCTION = re.compile(rf"^{TIME * 4}  (\S.*)$", re.MULTILINE)
# Times are shown to three digits.
ROUNDING = 0.011


def seconds(words):
    number, _, unit = words.partition(" ")
    return float(number) * SECONDS[unit] if unit else 0


def threads(screen):
    """Seconds in each state by name, from the first row down."""
    rows = THREAD.findall(screen)
    return {row[-1]: dict(zip(rig.STATES, map(seconds, row[1:5]), strict=True)) for row in rows}


def functions(screen):
    columns = ("on", "off", "total on", "total off")
    rows = FUNCTION.findall(screen)
    return {row[-1]: dict(zip(columns, map(seconds, row[:4]), strict=True)) for row in rows}


def period(screen):
    return seconds(re.search(r"(?:last|all) ([\d.]+ \w+)", screen)[1])


def snapshots(text):
    return re.split(r"^(?=dwell top \d)", text, flags=re.MULTILINE)[1:]


@pytest.fixture(scope="module")
def target():
    with rig.background(rig.workload("spinner_and_sleeper"), *NAMES) as process:
        rig.read_line(process)
        yield process.pid


@pytest.fixture
def shell(tmp_path):
    with tmux.terminal(tmp_path) as opened:
        yield opened


@pytest.fixture(scope="module")
def watching(target, tmp_path_factory):
    """A view of a few seconds of the target, paused so that its numbers stay."""
    folder = tmp_path_factory.mktemp("top")
    with tmux.terminal(folder) as opened:
        activity = ("--activity", "spinning=^spin$")
        opened.enter(rig.DWELL, "top", "-p", target, "-F", 499, "--since-start", *activity)
        opened.expect(r"all (?:[2-9]|\d\d)\S* s,", "spinning")
        opened.press("p")
        opened.expect("PAUSED")
        opened.folder = folder
        yield opened


@pytest.fixture
def top(watching):
    """Each test leaves the view as it found it."""
    first = watching.expect("^h help .* w save$", f"^Threads {THREADS}, by cpu$", "by share$")
    yield watching
    watching.expect(f"^{re.escape(first)}")


def test_ranks_the_spinner_and_the_sleeper(top):
    screen = top.expect()
    rows, length = threads(screen), period(screen)
    assert list(rows)[:2] == ["spinner", "sleeper"]
    for name, row in rows.items():
        assert sum(row.values()) == approx(length, rel=ROUNDING), name
    assert rows["spinner"]["sleep"] == 0
    assert rows["parked"]["sleep"] == approx(length, rel=ROUNDING)
    assert rows["sleeper"]["sleep"] > 10 * rows["sleeper"]["cpu"] > 0
    assert re.search(r" spinner .* spinning \S+ m?s +spin$", screen, re.MULTILINE)

    times = functions(screen)
    assert next(iter(times)) == "spin"
    assert times["park"]["off"] == approx(len(NAMES) * length, rel=ROUNDING)

    top.press("m")
    assert "park" not in functions(top.expect("mode cpu", "w save$"))
    top.press("m")
    screen = top.expect("mode off-cpu", "by off-cpu$", r"^ +- .* park$")
    assert (list(threads(screen))[-1], next(iter(functions(screen)))) == ("spinner", "park")
    top.press("m")


def test_hostile_names_stay_text(top):
    assert set(NAMES.values()) <= set(threads(top.expect()))
    assert top.state("pane_title") != ["owned"]


def test_sorting(top):
    for sort in ("runqueue", "sleep", "uninterruptible", "off-cpu", "name", "id"):
        top.press("s")
        rows = threads(top.expect(f"^Threads {THREADS}, by {sort}$"))
        if sort in rig.STATES:
            column = [row[sort] for row in rows.values()]
            assert column == sorted(column, reverse=True)
        if sort == "name":
            assert list(rows) == sorted(rows, key=str.encode)
    assert list(rows) == ["spinner_and_sle", "sleeper", *NAMES.values(), "spinner"]

    top.press("s", "Tab", "S")
    names = [name.removesuffix(" [k]") for name in functions(top.expect("^Functions.* by name$"))]
    assert names == sorted(names)
    top.press("S", "S")
    column = [row["total off"] for row in functions(top.expect("by off-cpu-total$")).values()]
    assert column == sorted(column, reverse=True)
    top.press("s", "s", "s", "Tab")


def test_filters(top):
    top.press("/", "PARKx", "BSpace", "Enter")
    screen = top.expect("^Threads 1, by cpu, matching 'PARK'$", "w save$")
    assert list(threads(screen)) == ["parked"]
    assert functions(screen)["park"]["off"] == approx(period(screen), rel=ROUNDING)
    top.press("Tab", "/", "zz", "C-u", "pause", "Enter", "u")
    assert list(functions(top.expect("kernel frames hidden, matching 'pause'$"))) == ["pause"]
    top.press("u", "Tab", "Escape")

    top.press("i")
    assert list(threads(top.expect("^Threads 2, .* idle ones hidden$"))) == ["spinner", "sleeper"]
    top.press("i", "b")
    screen = top.expect("^Processes 1, by cpu$")
    [row] = threads(screen).values()
    assert sum(row.values()) == approx(THREADS * period(screen), rel=ROUNDING)
    top.press("b", "t")
    assert period(top.expect(" last ")) < period(screen)
    top.press("t")


def test_stacks_and_pages(top):
    top.press("j", "Enter")
    top.expect("^Stacks of sleeper", r"sleep \(timer\)$", r"nanosleep\n +sleep_ns\n +nap$")
    top.press("Left", "End", "Right")
    top.expect("^Stacks of ", r"pause\n +park$")
    top.press("Escape")
    top.expect("^Threads")
    top.press("Home", "Down", "Down", "Up", "k", "Tab", "NPage", "PPage", "Enter")
    top.expect("^Stacks through spin,", r"^ +spin\n +start_thread$", without="park$")
    top.press("Enter", "Tab", "d")
    top.expect("^Data quality$", "complete stacks")
    top.press("?")
    top.expect("^Keys$", "^ q +quit$")
    top.press("h")


def test_any_size(top):
    for columns, lines in ((1, 1), (30, 3), (2, 50), (300, 2)):
        top.resize(columns, lines)
        top.press("h", "h", "Enter", "Enter", "C-l")
    top.resize(80, 8)
    screen = top.expect(f"^Threads 1-3 of {THREADS}", "w save$", without="^Functions")
    assert next(iter(threads(screen))) == "spinner"
    top.press("End")
    top.expect(f"^Threads {THREADS - 2}-{THREADS} of")
    top.press("Home")
    top.resize(120, 40)


THREAD_NAME = "ThreadPoolExecutor-0_12"
FUNCTION_NAME = "wait_for_the_next_order"


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    """A program whose names are long, in a folder whose name is longer. Gives its pid and file."""
    script = tmp_path_factory.mktemp("wordy") / ("a_long_folder" * 15) / "orders.py"
    script.parent.mkdir()
    script.write_text(
        f"import threading, time\ndef {FUNCTION_NAME}():\n    print(flush=True); time.sleep(600)\n"
        f"threading.Thread(target={FUNCTION_NAME}, name='{THREAD_NAME}').start()\n"
    )
    with rig.background(sys.executable, script) as process:
        rig.read_line(process)
        yield process.pid, script


def test_80_columns(wordy, tmp_path):
    pid, script = wordy
    with tmux.terminal(tmp_path, 80, 24) as shell:
        shell.enter(rig.DWELL, "top", "-p", pid, "--python", "--activity", "resting=^wait_for")
        shell.expect(rf" Thread\S*-0_12 +{FUNCTION_NAME}$", rf"s  {FUNCTION_NAME} \(orders.py:2\)$")
        shell.press("p", "End", "Enter")
        stacks = shell.expect("^Stacks of Thread")
        assert f"{FUNCTION_NAME}({script}:2)" in "".join(stacks.split())
        shell.press("q")


def test_a_snapshot_cuts_no_name(wordy):
    pid, script = wordy
    text = rig.dwell("top", "-p", pid, "-n", 1, "--python").stdout
    label = re.escape(f"{FUNCTION_NAME} ({script}:2)")
    assert re.search(rf" {THREAD_NAME} \(python3.*\) +{label}$", text, re.MULTILINE)
    assert re.search(rf"s  {label}$", text, re.MULTILINE)


def test_save(top):
    seen = period(top.expect())
    top.press("w", "Enter")
    top.expect("^Saved profile.dwell")
    saved = rig.Recording(top.folder / "profile.dwell")
    assert saved.path.stat().st_mode & 0o777 == 0o600
    length = saved.json()["duration_ns"] / 1e9
    assert length >= seen * (1 - ROUNDING)
    assert saved.thread("parked")["sleep_ns"] / 1e9 == approx(length, rel=0.005)
    assert saved.stacks().time("park", "pause") == approx(len(NAMES) * length, rel=0.005)
    assert "warning" not in rig.dwell("report", saved.path).stderr

    other = top.folder / "other"
    other.write_text("mine")
    top.press("w", "other", "Enter")
    top.expect("That file exists")
    top.press("n")
    top.expect("^Not saved.$")
    assert other.read_text() == "mine"
    top.press("w", "other", "Enter", "y")
    top.expect("^Saved other")
    assert rig.Recording(other).stacks().time("spin") > 0
    for path, cause in (("absent/x", "No such file"), ("/dev/null", "isn't a regular file")):
        top.press("w", path, "Enter")
        top.expect(f"^Not saved: .*{cause}")
    top.press("Home")


def test_max_size_drops_the_oldest_part(shell, target, tmp_path):
    spool = tmp_path / "spool"
    spool.mkdir()
    options = ("-p", target, "-F", 4999, "--max-size", "128K", "--since-start")
    shell.enter("env", f"TMPDIR={spool}", rig.DWELL, "top", *options)
    shell.expect("w save$")
    shell.press("Space")
    shell.expect("PAUSED")
    shell.press("Space")
    shell.expect(r"cut by --max-size")

    def saved_without_the_start():
        name = f"{len(list(tmp_path.iterdir()))}.dwell"
        shell.press("w", name, "Enter")
        return "without the oldest part" in shell.expect(f"^Saved {name}") and tmp_path / name

    saved = rig.Recording(rig.wait_until(saved_without_the_start, "the oldest part to go"))
    shell.press("q")
    shell.expect("^ready$")
    assert not list(spool.iterdir())

    length = saved.json()["duration_ns"] / 1e9
    assert len(saved.json()["threads"]) == THREADS
    assert saved.thread("spinner")["wall_ns"] / 1e9 == approx(length, rel=0.005)
    assert saved.stacks().time("park", "pause") == approx(len(NAMES) * length, rel=0.005)


def test_the_terminal_is_restored(shell, target, tmp_path):
    def settings():
        flags = shell.state("alternate_on", "cursor_flag", "keypad_cursor_flag")
        name = f"{len(list(tmp_path.iterdir()))}.stty"
        shell.press(f"echo status $? >{name}; stty -g >>{name}; clear; echo wrote {name}", "Enter")
        shell.expect(f"^wrote {name}$", "^ready$")
        return flags, (tmp_path / name).read_text().splitlines()

    def terminate():
        [shell_pid] = shell.state("pane_pid")
        children = Path(f"/proc/{shell_pid}/task/{shell_pid}/children").read_text()
        os.kill(int(children), signal.SIGTERM)

    before = settings()
    for leave in (lambda: shell.press("q"), lambda: shell.press("C-c"), terminate):
        shell.enter(rig.DWELL, "top", "-p", target)
        shell.expect("w save$")
        assert shell.state("alternate_on") == ["1"]
        shell.press("C-\\", "C-z")
        shell.expect("Stopped", "^ready$")
        assert settings()[0] == before[0]
        shell.enter("fg")
        shell.expect("w save$")
        leave()
        shell.expect("^ready$", without="w save$")
        assert settings() == before


def test_a_command_that_ends_stays_on_show(shell):
    shell.enter(rig.DWELL, "top", "--", "sh", "-c", "echo NOISE | rev; sleep 0.3; exit 7")
    screen = shell.expect("ENDED +all ", "w save$")
    assert threads(screen)["sleep"]["sleep"] >= 0.29
    assert "ESION" not in screen
    shell.press("q")
    shell.expect("^ready$")
    shell.press("echo status $?", "Enter")
    shell.expect("^status 7$")


def test_snapshots(target):
    result = rig.dwell("top", "-p", target, "-n", 2, "--limit", 3, "--mode", "cpu", "-F", 499)
    assert "\x1b" not in result.stdout
    assert len(snapshots(result.stdout)) == 2
    for snapshot in snapshots(result.stdout):
        rows = threads(snapshot)
        assert (len(rows), next(iter(rows))) == (3, "spinner")
        assert sum(rows["spinner"].values()) == approx(period(snapshot), rel=ROUNDING)
        assert next(iter(functions(snapshot))) == "spin"


def test_a_wait_shows_before_it_ends():
    command = (rig.DWELL, "top", "-q", "-n", 2, "--", "sh", "-c", "sleep 0.4; exec sleep 600")
    with rig.background(*command) as top:
        text = ""
        while text.count("dwell top") < 2:
            text += rig.read_line(top) + "\n"
        top.terminate()
        text += top.communicate(timeout=rig.TIMEOUT)[0]
    for snapshot in snapshots(text):
        asleep = sum(seconds(row[3]) for row in THREAD.findall(snapshot))
        with_stacks = sum(row["off"] for row in functions(snapshot).values())
        # A stack is taken once its wait has lasted 40 ms.
        assert with_stacks >= asleep * (1 - ROUNDING) - 2 * 0.05, snapshot
    assert len(snapshots(text)) == 2
    # Debian's sleep is stripped.
    assert re.search(r"[.!+#] sleep +\w*nanosleep$", text, re.MULTILINE)


def test_a_filter_that_matches_nothing_is_named(target):
    text = rig.dwell("top", "-p", target, "-d", "100ms", "--comm", "nobody").stdout
    assert "Threads 0, by cpu, with --comm 'nobody'" in text


def test_a_closed_pipe_ends_it_quietly(target):
    with rig.background(rig.DWELL, "top", "-q", "-p", target, stderr=subprocess.PIPE) as process:
        assert rig.read_line(process).startswith("dwell top")
        process.stdout.close()
        assert (process.wait(rig.TIMEOUT), process.stderr.read()) == (0, "")


def test_mistakes(target):
    mistakes = {
        ("-n", "0"): "above 0",
        ("-o", "x.html"): "for 'dwell record'",
        ("--from", "1"): "unknown option --from",
        ("--max-size", "1K"): "128K or more",
    }
    for arguments, words in mistakes.items():
        result = rig.dwell("top", "-p", target, *arguments, check=False)
        assert (result.returncode, result.stdout) == (2, "")
        assert words in result.stderr
