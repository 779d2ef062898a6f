"""Recorded time against the workloads' own clocks, on a machine under any load.

Waits are compared in the off-cpu view with wall time less the thread's CPU clock, so that the
error of on-CPU sampling stays out of a bound that is about waits.
"""

import io
import itertools
import json
import os
import pstats
import re
import subprocess

import pytest

import rig
from readers import READERS, speedscope_timelines
from truth import LEDGER_ERROR, assert_ledger, long_wait, seconds

HZ = 499 if rig.IN_GUEST else 999
OFF_CPU = ("--mode", "off-cpu")
OTHERS = [name for name in READERS if name != "collapsed"]
FOUR_PATHS = ("main.a.c", "main.a.d", "main.b.a.c", "main.b.a.d")


@pytest.fixture(scope="module", params=["best-hook", "switch-out"])
def environment(request):
    forced = {"DWELL_HOOK": "switch-out"} if request.param == "switch-out" else {}
    return os.environ | forced


def recording_of(workload):
    """A fixture that records the workload once with each way of taking off-CPU stacks."""

    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory, environment):
        folder = tmp_path_factory.mktemp(workload)
        return rig.record(folder, "-F", HZ, "--", rig.workload(workload), env=environment)

    return fixture


four_paths = recording_of("four_paths")
burn_and_sleep = recording_of("burn_and_sleep")
four_states = recording_of("four_states")
short_sleeps = recording_of("short_sleeps")
deep_recursion = recording_of("deep_recursion")


@pytest.mark.parametrize(
    "format_name", [pytest.param("collapsed", marks=pytest.mark.core), *OTHERS]
)
def test_four_paths_keep_their_times(four_paths, format_name):
    paths = rig.Stacks()
    for stack, time in READERS[format_name](four_paths, *OFF_CPU).items():
        paths.add([name for name in stack if name in ("main", "a", "b", "c", "d")], time)
    for path in FOUR_PATHS:
        assert paths[tuple(path.split("."))] == long_wait(four_paths.measured[path])


def test_pstats_prints_the_right_totals(four_paths):
    printed = io.StringIO()
    stats = pstats.Stats(
        str(four_paths.export(".pstats", "--merge-paths", *OFF_CPU)), stream=printed
    )
    true = four_paths.measured

    def cumulative(column, method, restriction, name):
        printed.truncate(printed.seek(0))
        method(restriction)
        rows = re.findall(rf"([\d.]+) +([\d.]+) +\S+\({name}\)$", printed.getvalue(), re.MULTILINE)
        assert len(rows) == 1, printed.getvalue()
        return float(rows[0][column])

    under_b = true["main.b.a.c"] + true["main.b.a.d"]
    under_c = true["main.a.c"] + true["main.b.a.c"]
    assert cumulative(0, stats.print_stats, r"\(c\)", "c") == long_wait(under_c)
    assert cumulative(1, stats.print_callers, r"\(a\)", "b") == long_wait(under_b)
    assert cumulative(1, stats.print_callees, r"\(a\)", "c") == long_wait(under_c)


def test_a_long_wait_is_a_sleep_and_a_runqueue_under_one_stack(four_paths):
    waits = four_paths.stacks(*OFF_CPU).under("b", "d", re.compile("nanosleep"))
    asleep = max(waits, key=waits.get)
    assert asleep[-1] == "[sleep]"
    assert waits[(*asleep[:-1], "[runqueue]")] > 0
    assert "hrtimer_nanosleep_[k]" in asleep


def assert_burned(found, recording):
    """Time that a hypervisor took is in the ledger, but may not be on the thread's CPU clock."""
    thread = recording.thread("alternate")
    clock = recording.measured["burn.cpu"]
    error = rig.sampling_error(clock, HZ, stretches=thread["switches"] + 1)
    most = recording.measured["burn"] - recording.measured["burn.runqueue"]
    assert clock - error <= found <= max(clock, most) + error


def rested(recording):
    return [recording.measured[f"rest.{index}"] for index in range(4)]


@pytest.mark.parametrize("format_name", READERS)
def test_burning_and_sleeping_get_their_own_time(burn_and_sleep, format_name):
    read = READERS[format_name]
    assert_burned(read(burn_and_sleep, "--mode", "cpu").time("burn"), burn_and_sleep)
    assert read(burn_and_sleep, *OFF_CPU).time("rest") == long_wait(sum(rested(burn_and_sleep)))
    assert read(burn_and_sleep).time("burn", "[sleep]") == 0


def test_burning_and_sleeping_alternate_in_time_order(burn_and_sleep):
    timelines = speedscope_timelines(burn_and_sleep)
    (timeline,) = (timelines[name] for name in timelines if "/ alternate (" in name)
    # The truth is off-CPU time, and an interrupt may do any amount of work on top of `rest`.
    steps = [
        (name, time if stack[-1] in ("[sleep]", "[runqueue]") else 0)
        for stack, time in timeline
        for name in ("burn", "rest")
        if name in stack
    ]
    phases = [
        (name, sum(time for _, time in group))
        for name, group in itertools.groupby(steps, key=lambda step: step[0])
    ]
    assert [name for name, _ in phases] == ["burn", "rest"] * 4
    assert [time for _, time in phases[1::2]] == long_wait(rested(burn_and_sleep))


@pytest.mark.real_machine
def test_speedscope_shows_the_right_totals(tmp_path):
    recording = rig.record(tmp_path, "-F", HZ, "--", rig.workload("burn_and_sleep"))
    profile = recording.export(".speedscope.json", "--no-kernel", "--comm", "^alternate$")
    screenshot = tmp_path / "time-order.png"
    shown = json.loads(
        rig.run("node", rig.TESTS / "live/speedscope.mjs", profile, screenshot).stdout
    )

    def total(name):
        number, unit = re.match(r"([\d.]+)(ms|s) ", shown["totals"][name]).groups()
        return float(number) / (1000 if unit == "ms" else 1)

    assert shown["errors"] == []
    assert total("rest") == long_wait(sum(rested(recording)))
    rig.assert_sampled(total("burn"), recording.measured["burn"], HZ)


@pytest.mark.core
def test_a_thread_that_never_wakes_has_the_whole_duration(tmp_path):
    with rig.background(rig.workload("never_wakes")) as sleeper:
        rig.read_line(sleeper)
        rig.wait_until(lambda: rig.process_state(sleeper.pid) == "S", "the sleep")
        recording = rig.record(tmp_path, "-p", sleeper.pid, "-d", "1.5")
    profile = recording.json()
    (thread,) = profile["threads"]
    assert profile["duration_ns"] == pytest.approx(1.5e9, rel=LEDGER_ERROR)
    assert (thread["sleep_ns"], thread["switches"]) == (profile["duration_ns"], 0)
    for read in READERS.values():
        time = read(recording).time("_start", "main", "outer", "inner", re.compile("pause"))
        assert time == pytest.approx(1.5, rel=LEDGER_ERROR)


@pytest.mark.core
def test_a_sleeper_that_wakes_on_another_cpu_each_time(four_states):
    thread, measured = four_states.thread("wanderer"), four_states.measured
    assert_ledger(thread, measured)
    waited = four_states.stacks(*OFF_CPU).time("wander")
    # Its CPU clock leaves out what was stolen in each of its many turns on a CPU.
    true = measured["wanderer.off_cpu"]
    assert waited + min(measured["wanderer.stolen"], max(true - waited, 0)) == long_wait(true)


@pytest.mark.core
def test_an_uninterruptible_wait(four_states):
    thread = four_states.thread("parent")
    waits = four_states.stacks(*OFF_CPU, "-t", thread["tid"]).under("wait_for_vfork")
    assert_ledger(thread, four_states.measured)
    assert waits.time() == long_wait(four_states.measured["parent.off_cpu"])
    assert waits.time("[sleep]") == 0
    assert seconds(thread, "uninterruptible") >= waits.time("[uninterruptible]") - 1 / HZ >= 0.59


def spinners(recording):
    threads = [thread for thread in recording.json()["threads"] if "spinner" in thread["name"]]
    assert len(threads) == 4
    return threads


@pytest.mark.core
def test_four_spinners_ledgers_add_up(four_states):
    for thread in spinners(four_states):
        assert_ledger(thread, four_states.measured, sleeps_as_fair=False)
        assert thread["sleep_ns"] == 0


@pytest.mark.core
def test_a_woken_thread_that_is_kept_from_its_cpu_is_in_the_run_queue(four_states):
    thread = four_states.thread("held")
    assert_ledger(thread, four_states.measured, sleeps_as_fair=False)
    # It can't have run while its competitor burned this much.
    assert seconds(thread, "runqueue") >= 0.3
    stacks = four_states.stacks(*OFF_CPU, "-t", thread["tid"]).under("be_held")
    assert stacks.time(re.compile("sem_wait"), "[runqueue]") >= 0.3


@pytest.mark.parametrize(("source", "to"), itertools.permutations(("cpu", "runqueue", "sleep"), 2))
def test_the_ledger_check_notices_time_in_the_wrong_state(source, to):
    true = {"least": 2, "most": 2, "cpu": 0.375, "runqueue": 1.125, "stolen": 0, "waking": 0.02}
    measured = {f"t.{part}": time for part, time in true.items()}
    times = {"cpu": 375, "runqueue": 1125, "sleep": 500, "uninterruptible": 0, "wall": 2000}
    thread = {"name": "t"} | {f"{state}_ns": ms * 10**6 for state, ms in times.items()}
    assert_ledger(thread, measured, sleeps_as_fair=False)
    thread[f"{source}_ns"] -= 10**8
    thread[f"{to}_ns"] += 10**8
    with pytest.raises(AssertionError):
        assert_ledger(thread, measured, sleeps_as_fair=False)


def test_four_spinners_get_their_shares_of_one_cpu(four_states):
    for thread in spinners(four_states):
        queued = four_states.measured[f"{thread['name']}.runqueue"]
        running = four_states.measured[f"{thread['name']}.least"] - queued
        stacks = four_states.stacks("-t", thread["tid"]).under("spin")
        waiting = stacks.time("[runqueue]")
        assert seconds(thread, "runqueue") == long_wait(queued)
        rig.assert_sampled(waiting, queued, HZ)
        rig.assert_sampled(stacks.time() - waiting, running, HZ, thread["switches"] + 1)


@pytest.mark.parametrize("format_name", READERS)
@pytest.mark.real_machine
def test_short_sleeps_and_a_long_one_get_their_shares(short_sleeps, format_name):
    read, true = READERS[format_name], short_sleeps.measured
    assert read(short_sleeps, *OFF_CPU).time("one_long") == long_wait(true["one_long"])
    rig.assert_sampled(read(short_sleeps).time("many_short"), true["many_short"], HZ)


@pytest.mark.real_machine
def test_the_ledger_counts_every_short_sleep(short_sleeps):
    thread = short_sleeps.thread("sleeper")
    assert_ledger(thread, short_sleeps.measured)
    assert thread["switches"] == pytest.approx(10_000, rel=0.1)


@pytest.mark.real_machine
def test_a_thread_that_wakes_in_step_with_the_timer_gets_its_cpu_samples(tmp_path):
    hz = 4999
    recording = rig.record(tmp_path, "-F", hz, "--", rig.workload("fast_switches"), "nap")
    thread = recording.thread("napper")
    stacks = recording.stacks("--mode", "cpu", "-t", thread["tid"])
    rig.assert_sampled(stacks.time(), seconds(thread, "cpu"), hz)
    # What the timer missed of the short stretches doesn't go to the long ones.
    computed, stolen = recording.measured["compute"], recording.measured["napper.stolen"]
    assert abs(stacks.time("compute") - computed) <= rig.sampling_error(computed, hz) + stolen
    assert "warning" not in recording.stderr


def anonymous_bytes(pid):
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(r"RssAnon:\s*(\d+) kB", status.read())[1]) * 1024


@pytest.mark.real_machine
def test_a_thread_for_each_request(tmp_path):
    recording = rig.Recording(tmp_path / "profile.dwell")
    command = ("record", "-F", HZ, "-o", recording.path, "--", rig.workload("thread_per_request"))
    memory = []
    with rig.background(rig.DWELL, *command, stdin=subprocess.PIPE) as dwell:
        for _ in range(2):
            assert rig.read_line(dwell) == "ready"
            memory.append(anonymous_bytes(dwell.pid))
            print(file=dwell.stdin, flush=True)
        recording.stdout, _ = dwell.communicate(timeout=rig.TIMEOUT)
    assert dwell.returncode == 0
    assert len(recording.json()["threads"]) == 20_001
    assert (memory[1] - memory[0]) / 18_000 < 1024
    for format_name in ("collapsed", "speedscope", "pstats"):
        stacks = READERS[format_name](recording).under("handle_request")
        for part in ("compute", "wait_for_reply"):
            rig.assert_sampled(stacks.time(part), recording.measured[part], HZ)


@pytest.mark.parametrize("format_name", READERS)
def test_deep_recursion_is_complete(deep_recursion, format_name):
    read = READERS[format_name]
    bottom = read(deep_recursion).under("bottom")
    assert {stack.count("descend") for stack in bottom} == {500}
    assert bottom.under("_start", "main") == bottom
    waited = read(deep_recursion, *OFF_CPU).time("bottom")
    assert waited == long_wait(deep_recursion.measured["bottom.off_cpu"])


def test_recursion_adds_to_a_cumulative_time_once(deep_recursion):
    stats = pstats.Stats(str(deep_recursion.export(".pstats", *OFF_CPU)))
    cumulative = {name: entry[3] for (_, _, name), entry in stats.stats.items()}
    assert cumulative["descend"] == long_wait(deep_recursion.measured["bottom.off_cpu"])
    assert max(cumulative.values()) == pytest.approx(stats.total_tt)
