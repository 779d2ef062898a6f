"""The rules for following a wait, on recordings whose every row is known."""

import random

import pytest

import rig
import synthetic
from synthetic import CPU, SLEEP

MS = 1_000_000
FUTEX, PIPE = 7, 6
THREAD, TIMER, UNFINISHED = 1, 3, 9
LOCKING = ("pthread_mutex_lock", "futex_wait_[k]")


class Scene(synthetic.Builder):
    """Times are in milliseconds, and every thread lives for all of the recording."""

    def __init__(self, path, length, *names):
        super().__init__(path)
        self.threads = {name: self.thread(1, "app", tid, name) for tid, name in enumerate(names, 1)}
        for thread in self.threads.values():
            self.insert("ledger", thread, 0, 1, 0, length * MS - 1, 0, 1)
            self.ends[thread] = length * MS

    def wait(self, name, start, end, frames, on=(0, ""), waker=None, ending=TIMER):
        cause = self.intern("cause", on[0], THREAD if waker else ending, on[1], "")
        times = (start * MS, (end - start) * MS)
        ended = (0, self.threads.get(waker, 0), cause)
        self.insert("sample", self.threads[name], SLEEP, *times, 1, self.stack(frames), *ended)

    def run(self, name, start, end, frames):
        for at in range(start + 5, end, 10):
            self.insert(
                "sample", self.threads[name], CPU, at * MS, 10 * MS, 0, self.stack(frames), 0, 0
            )


def test_a_thread_that_takes_a_lock_out_of_turn_is_not_blamed_for_the_time_before(tmp_path):
    """The holder wakes the first waiter. The second is woken by one that never had to wait."""
    scene = Scene(tmp_path / "r.dwell", 200, "holder", "first", "second", "intruder")
    scene.run("holder", 0, 100, ["hold"])
    scene.wait("intruder", 0, 100, ["rest", "do_nanosleep_[k]"])
    scene.run("intruder", 100, 120, ["intrude"])
    scene.wait("first", 0, 100, ["want", *LOCKING], (FUTEX, "m"), "holder")
    scene.wait("second", 20, 120, ["want", *LOCKING], (FUTEX, "m"), "intruder")
    stacks = scene.finish().stacks("--causes", "--comm", "second")
    assert stacks.time("[held up by holder]", "hold") == pytest.approx(0.08, abs=0.002)
    assert stacks.time("[held up by intruder]", "intrude") == pytest.approx(0.02, abs=0.002)


def test_a_queue_is_followed_where_each_waiter_has_its_own_futex(tmp_path):
    """The first waiter came later than the second, and was at other work until then."""
    scene = Scene(tmp_path / "r.dwell", 200, "holder", "first", "second")
    scene.run("holder", 0, 100, ["hold"])
    scene.run("first", 0, 50, ["unrelated"])
    scene.wait("first", 50, 100, ["want", *LOCKING], (FUTEX, "0x1"), "holder")
    scene.wait("second", 0, 101, ["want", *LOCKING], (FUTEX, "0x2"), "first")
    stacks = scene.finish().stacks("--causes", "--comm", "second")
    assert stacks.time("[held up by holder]", "hold") == pytest.approx(0.1, abs=0.002)
    assert stacks.time("unrelated") == 0


def test_a_wait_is_shared_among_what_its_holder_did_meanwhile(tmp_path):
    scene = Scene(tmp_path / "r.dwell", 1000, "client", "server")
    scene.run("server", 0, 200, ["before"])
    scene.run("server", 200, 500, ["parse"])
    scene.wait("server", 500, 700, ["pause", "do_nanosleep_[k]"])
    scene.run("server", 700, 1000, ["after"])
    scene.wait("client", 200, 700, ["ask", "pipe_read_[k]"], (PIPE, "pipe 1"), "server")
    stacks = scene.finish().stacks("--causes", "--comm", "client")
    found = {name: stacks.time(name) for name in ("before", "parse", "pause", "after")}
    assert found == pytest.approx({"before": 0, "parse": 0.3, "pause": 0.2, "after": 0}, abs=0.002)


@pytest.mark.parametrize("seed", range(5))
def test_waits_that_contradict_each_other_change_no_total(tmp_path, seed):
    """They overlap, and wake each other in circles."""
    chance, names = random.Random(seed), "abcde"
    scene = Scene(tmp_path / "r.dwell", 1000, *names)
    for _ in range(200):
        start = chance.randrange(900)
        frames = [chance.choice("fg"), *chance.choice([LOCKING, ["pipe_read_[k]"]])]
        on = (FUTEX, chance.choice("mn"))
        scene.wait(
            chance.choice(names),
            start,
            start + chance.randrange(1, 100),
            frames,
            on,
            chance.choice(names),
        )
    recording = scene.finish()
    assert recording.json("--causes")["sampled"] == recording.json()["sampled"]
    assert recording.json("--critical-path")["sampled"]["wall_ns"] == 1000 * MS


def test_a_critical_path_goes_on_through_a_monitors_recordings(tmp_path):
    """The client's one wait spans three files, and only the last knows who ended it."""
    for number in range(3):
        scene = Scene(tmp_path / f"{number}.dwell", 1000, "client", "server")
        ended = {"waker": "server"} if number == 2 else {"ending": UNFINISHED}
        scene.wait("client", 0, 1000, ["ask", "pipe_read_[k]"], (PIPE, "pipe 1"), **ended)
        scene.run("server", 0, 1000, [f"step{number}"])
        scene.finish(started_unix_ns=(1_800_000_000 + number) * 1000 * MS)
    stacks = rig.Recording(tmp_path).stacks("--critical-path", "-t", 1)
    found = [stacks.time(name) for name in ("step0", "step1", "step2", "ask")]
    assert found == pytest.approx([1, 1, 1, 0], abs=0.001)


def test_no_thread_on_a_critical_path_is_said_never_to_have_run(tmp_path):
    scene = Scene(tmp_path / "r.dwell", 200, "sleeper")
    scene.wait("sleeper", 0, 100, ["nap", "do_nanosleep_[k]"])
    scene.run("sleeper", 100, 110, ["work"])
    scene.wait("sleeper", 110, 200, ["nap", "do_nanosleep_[k]"])
    waits = scene.finish().json("--critical-path")["top_waits"]
    assert [(wait["count"], wait["never_ran"]) for wait in waits] == [(2, False)]


def test_diff_tells_apart_the_waiters_of_one_holder(tmp_path):
    def run(length):
        scene = Scene(tmp_path / f"{length}.dwell", length, "holder", "reader", "writer")
        scene.wait("holder", 0, length, [*"abcde", "hold", "do_nanosleep_[k]"])
        scene.wait("reader", 0, length, ["get", "pipe_read_[k]"], (PIPE, "pipe 1"), "holder")
        scene.wait("writer", 0, length, ["put", "pipe_read_[k]"], (PIPE, "pipe 2"), "holder")
        return scene.finish().path

    paths = rig.dwell("diff", run(1000), run(3000), "--causes").stdout.split("\nPaths")[1]
    for waiter in ("get", "put"):
        assert f" {waiter} > [held up by holder] > " in paths


def test_the_condition_that_a_runtime_parks_a_thread_on_is_not_shown_as_its_lock(tmp_path):
    scene = Scene(tmp_path / "r.dwell", 100, "holder", "parked", "native")
    parking = ("ObjectMonitor::EnterI", "pthread_cond_wait", "futex_wait_[k]")
    scene.run("holder", 0, 100, ["hold"])
    scene.wait("parked", 0, 100, parking, (FUTEX, "0x1"), "holder")
    scene.wait("native", 0, 100, parking[1:], (FUTEX, "0x2"), "holder")
    stacks = scene.finish().stacks("--causes")
    assert stacks.time("ObjectMonitor::EnterI", "[held up by holder]") == pytest.approx(0.1)
    assert stacks.time("[on lock 0x1]") == 0
    assert stacks.time("[on condition 0x2]") == pytest.approx(0.1)
