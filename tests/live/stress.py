"""Records a whole system under stress-ng, and holds the result to what others counted."""

import os
import re
import shlex

import rig
from steering import AS_NOBODY
from truth import assert_lifetime

# With STALL set, dwell reads nothing while the stress lasts.
SCRIPT = """
"$DWELL" record -o profile.dwell {options} 2>stderr & dwell=$!
until grep -qs ^dwell: stderr; do kill -0 $dwell; sleep 0.05; done
[[ ! $STALL ]] || kill -STOP $dwell
{witness} & witness=$!
{stress}
wait $witness
kill -CONT $dwell
kill $dwell
wait $dwell || {{ cat stderr >&2; exit 1; }}
"""
LIMITS = ("--exec-max", 4, "--pthread-max", 32, "--mmap-bytes", "1M")
# What the stress's first process is called before it becomes stress-ng.
PRELUDE = ("count_switches", "setpriv")


def record(folder, operations, *options, prefix=rig.NAMESPACE, hook="", stall=False):
    """`operations` is a count for each stressor. Anyone must be able to write in the folder."""
    # The exec stressor refuses to run as root.
    stress = [rig.workload("count_switches"), *AS_NOBODY, "stress-ng", *LIMITS]
    stress += ["--metrics-brief", "--yaml", "metrics.yaml"]
    for stressor, count in operations.items():
        stress += [f"--{stressor}", 1, f"--{stressor}-ops", count]
    script = SCRIPT.format(
        options=shlex.join(map(str, options)),
        witness=shlex.quote(str(rig.workload("burn_and_sleep"))),
        stress=shlex.join(map(str, stress)),
    )
    settings = {"DWELL": str(rig.DWELL), "DWELL_HOOK": hook, "STALL": "yes" if stall else ""}
    result = rig.run(*prefix, "bash", "-euc", script, cwd=folder, env=os.environ | settings)
    assert set(operations_done(folder)) == set(operations)
    return rig.Recording(folder / "profile.dwell", result.stdout, (folder / "stderr").read_text())


def operations_done(folder):
    metrics = (folder / "metrics.yaml").read_text()
    found = re.findall(r"stressor: (\w+)\s+bogo-ops: ([1-9]\d*)", metrics)
    return {stressor: int(count) for stressor, count in found}


def count_threads(recording, pattern):
    """Reports add up threads of the same ids and name, but the recording keeps them apart."""
    return recording.query(f"SELECT count(*) FROM thread WHERE name GLOB '{pattern}'")[0][0]


def missing_threads(recording):
    """Each operation of these stressors makes one thread, and the stressor itself is one more."""
    missing = [
        count + 1 - count_threads(recording, f"stress-ng-{stressor}"[:15])
        for stressor, count in operations_done(recording.path.parent).items()
        if stressor in ("fork", "pthread")
    ]
    assert min(missing) >= 0
    return sum(missing)


def assert_slices_tile(recording, profile):
    """A thread's ledger has no gap, no overlap, and nothing outside the recording."""
    sql = """SELECT thread, start_ns, cpu_ns, runqueue_ns, sleep_ns, uninterruptible_ns
        FROM ledger ORDER BY thread, start_ns"""
    ends = {}
    for thread, start, *states in recording.query(sql):
        assert min(start, *states) >= 0
        assert start == ends.get(thread, start)
        ends[thread] = start + sum(states)
    assert max(ends.values()) <= profile["duration_ns"]


def assert_samples_add_up(recording, profile):
    tick_ns = recording.meta("widest_tick_ns")
    hz = min(profile["frequency_hz"], 1e9 / max(tick_ns, 1))
    rig.assert_sampled(profile["sampled"]["wall_ns"] / 1e9, profile["wall_ns"] / 1e9, hz)


def assert_every_switch_counted(recording, profile):
    """The kernel stops counting when a thread is reaped, a switch or two before its last."""
    counted = int(re.search(r"^switches (\d+)$", recording.stdout, re.MULTILINE)[1])
    threads = [thread for thread in profile["threads"] if thread["name"].startswith("stress-ng")]
    before_exec = [thread for thread in profile["threads"] if thread["name"] in PRELUDE]
    switches = sum(thread["switches"] for thread in threads)
    assert counted <= switches + sum(thread["switches"] for thread in before_exec)
    assert switches <= counted + 2 * count_threads(recording, "stress-ng*")


def assert_sound(recording):
    """Whatever is missing is owned up to, and the rest adds up."""
    profile = recording.json()
    losses = profile["losses"]
    assert profile["quality"]["finished"]
    assert_slices_tile(recording, profile)
    (init,) = (thread for thread in profile["threads"] if thread["tid"] == 1)
    assert init["wall_ns"] == profile["duration_ns"]
    said = profile["quality"]["warnings"] + profile["quality"]["remarks"]
    for name, count in losses.items():
        assert any(line.startswith(f"{count} ") for line in said)
        assert name not in ("ledgers", "threads") or f"warning: {count} " in recording.stderr

    lost_threads = losses.get("ledgers", 0) + losses.get("threads", 0)
    assert missing_threads(recording) <= lost_threads
    if not lost_threads:
        (witness,) = (thread for thread in profile["threads"] if thread["name"] == "alternate")
        assert_lifetime(witness, recording.measured)
        assert_every_switch_counted(recording, profile)
        assert_samples_add_up(recording, profile)
