"""Names in the running kernel's stacks."""

import re

import rig

HZ = 999


def test_short_lived_bpf_programs_have_their_own_names(tmp_path):
    recording = rig.record(tmp_path, "-F", HZ, "--", rig.workload("bpf_programs"))
    stacks = recording.stacks("--mode", "cpu")
    for name in ("first", "second"):
        program = re.compile(rf"^bpf_prog_[0-9a-f]{{16}}_{name}_\[k\]$")
        rig.assert_sampled(
            stacks.time(program), recording.measured[name], HZ, stolen=recording.stolen
        )


def test_own_hooks_never_show(tmp_path):
    ping_pong = ("perf", "bench", "sched", "pipe", "-l", 50000)
    recording = rig.record(tmp_path, "-F", 4999, "--wakers", "--", *ping_pong)
    stacks = recording.stacks("--wakers")
    hook = re.compile(r"dwell_|bpf_trace_run|__bpf_trace_|__traceiter_sched|__pfx_")
    assert stacks.time("try_to_wake_up_[k]") > 0
    assert stacks.time(re.compile(r"pipe_read_\[k\]")) > 0
    assert stacks.under(hook) == {}
    assert recording.stacks("--mode", "off-cpu").under("__schedule_[k]") == {}
