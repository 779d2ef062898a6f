"""What docs/security.md promises: the capabilities, the target's safety and the hardening."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import rig
from steering import AS_NOBODY, NOBODY, SUDO, bpf_programs, family, finish, own_processes, recorder

MANUAL = (rig.ROOT / "docs/security.md").read_text()
FATES = dict(re.findall(r"^\| `CAP_(\w+)` .* (kept|dropped) \|$", MANUAL, re.MULTILINE))
KEPT = {name for name, fate in FATES.items() if fate == "kept"}
OTHERS_FILES = {"CHOWN", "FOWNER", "DAC_OVERRIDE"}
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
FOR_EVENTS = {"PERFMON", "SYS_ADMIN"} if PARANOID > 2 else {"PERFMON"}

HEADER = Path("/usr/include/linux/capability.h").read_text()
BITS = re.findall(r"^#define CAP_(\w+)\s+(\d+)$", HEADER, re.MULTILINE)


def nobody_with(capabilities):
    listed = ",".join(f"+{name.lower()}" for name in capabilities | FOR_EVENTS)
    return (*AS_NOBODY, "--inh-caps", listed, "--ambient-caps", listed)


def held(status):
    """From a /proc/PID/status: each capability that can be used or regained, and no_new_privs."""
    masks = re.findall(r"^Cap(?:Prm|Eff|Inh|Amb):\s+(\w+)", status, re.MULTILINE)
    names = {name for name, bit in BITS if any(int(mask, 16) >> int(bit) & 1 for mask in masks)}
    return names, "NoNewPrivs:\t1" in status


def assert_holds_only(pid, capabilities):
    for task in Path(f"/proc/{pid}/task").iterdir():
        assert held((task / "status").read_text()) == (capabilities, True)


def test_the_manual_s_example_has_the_capabilities_in_its_table():
    example = re.search(r"^caps=(.*)", MANUAL, re.MULTILINE)[1]
    assert example.upper().replace("+", "").split(",") == list(FATES)


@pytest.mark.core
def test_the_documented_capabilities_are_as_good_as_root(public, tmp_path):
    # It is root's process, and its program is in a folder that only root can enter.
    program, path = tmp_path / "secret", public / "p.dwell"
    program.write_bytes(rig.workload("never_wakes").read_bytes())
    program.chmod(0o700)
    with rig.background(program) as target:
        rig.read_line(target)
        program.unlink()
        prefix = nobody_with(set(FATES))
        with recorder(path, "-p", target.pid, prefix=prefix, dwell=public / "dwell") as dwell:
            assert_holds_only(dwell.pid, KEPT)
            assert_holds_only(own_processes(dwell.pid)["dwell"], FOR_EVENTS)
            # The kernel gives root the files of a process that can't be dumped or traced.
            assert Path(f"/proc/{dwell.pid}/mem").stat().st_uid == 0
            recording = finish(dwell, path)
    assert "warning" not in recording.stderr
    assert path.stat().st_uid == NOBODY
    assert recording.stacks().under("_start", "main", "outer", "inner", "do_syscall_64_[k]")


def test_check_finds_nothing_lacking_in_the_documented_capabilities(public):
    report = rig.run(*nobody_with(set(FATES)), public / "dwell", "check").stdout
    assert set(re.findall(r"^(?:limited|MISSING) +(\w+)", report, re.MULTILINE)) <= {"hook"}
    assert set(re.findall(r"CAP_(\w+)", report)) == KEPT


def test_two_capabilities_record_one_s_own_command_and_do_not_reach_it(public):
    dwell = (*nobody_with({"BPF"}), public / "dwell")
    script = "sleep 0.1; cat /proc/self/status"
    result = rig.run(*dwell, "record", "--", "sh", "-c", script, cwd=public)
    assert (
        re.findall(r"^Cap(?:Prm|Eff|Amb):\s+(\w+)", result.stdout, re.MULTILINE) == ["0" * 16] * 3
    )
    assert "NoNewPrivs:\t0" in result.stdout
    waits = rig.Recording(public / "profile.dwell").stacks()
    assert waits.under("sleep", re.compile("nanosleep"), "[sleep]")
    assert "CAP_SYSLOG" in rig.run(*dwell, "check").stdout


@pytest.mark.parametrize(
    ("arguments", "environment", "more"),
    [
        (["record"], os.environ, set()),
        (["record"], SUDO, OTHERS_FILES),
        (["top"], os.environ, OTHERS_FILES),
        (["monitor", "--dir", "m"], os.environ, {"BPF", "PERFMON"}),
    ],
    ids=["record", "sudo", "top", "monitor"],
)
def test_root_keeps_only_what_is_documented(tmp_path, arguments, environment, more):
    script = "echo $$ >&2; read line"
    command = (rig.DWELL, *arguments, "-q", "--", "sh", "-c", script)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with rig.background(*command, cwd=tmp_path, env=environment, **pipes) as dwell:
        while not rig.read_line(dwell).isdigit():
            pass
        assert_holds_only(dwell.pid, KEPT | {"KILL"} | more)
        assert_holds_only(own_processes(dwell.pid)["dwell"], FOR_EVENTS)
        dwell.communicate("\n", rig.TIMEOUT)
    assert dwell.returncode == 0


def test_root_in_a_container_still_names_root_s_processes(tmp_path):
    path, container = tmp_path / "p.dwell", ("setpriv", "--bounding-set", "-sys_ptrace")
    with family(*container) as target, recorder(path, "-p", target.pid, prefix=container) as dwell:
        assert held(Path(f"/proc/{dwell.pid}/status").read_text())[1]
        assert finish(dwell, path).stacks().under("idle", "[sleep]")
    assert "add CAP_SYS_PTRACE" in rig.run(*container, rig.DWELL, "check").stdout


def test_report_and_diff_need_no_privilege(public):
    rig.dwell("record", "--", "sleep", 0.1, cwd=public, env=SUDO)
    dwell = (*AS_NOBODY, "--no-new-privs", "--bounding-set", "-all", public / "dwell")
    assert "blocked on: timer" in rig.run(*dwell, "report", cwd=public).stdout
    rig.run(*dwell, "diff", "profile.dwell", "profile.dwell", "-o", "diff.html", cwd=public)
    assert (public / "diff.html").stat().st_uid == NOBODY


def test_a_target_is_never_stopped_signalled_or_written_to(tmp_path):
    meddling = "ptrace,process_vm_writev,process_madvise,kill,tkill,tgkill,pidfd_send_signal"
    meddling += ",rt_sigqueueinfo,rt_tgsigqueueinfo,pidfd_getfd,setns"
    log, path = tmp_path / "calls", tmp_path / "p.dwell"
    strace = ("strace", "-f", "--seccomp-bpf", "-y", "-o", log)
    strace += ("-e", f"trace=openat,openat2,{meddling}")
    sleeper = "import signal\ndef nap(): print(flush=True); signal.pause()\nnap()"
    with rig.background("/usr/bin/python3", "-c", sleeper) as target:
        rig.read_line(target)
        call, status = (Path(f"/proc/{target.pid}/{name}") for name in ("syscall", "status"))
        rig.wait_until(lambda: call.read_text().startswith("34 "), "pause()")
        switches = re.findall(r"ctxt_switches:\s+(\d+)", status.read_text())
        rig.run(*strace, rig.DWELL, "record", "-p", target.pid, "-d", 1.5, "-o", path)
        # A signal or a stop would have woken it.
        assert re.findall(r"ctxt_switches:\s+(\d+)", status.read_text()) == switches
    assert rig.Recording(path).stacks().under(re.compile("^nap "))

    calls = log.read_text()
    assert set(re.findall(r"^\d+ +(\w+)\(", calls, re.MULTILINE)) <= {"openat", "openat2", "kill"}
    own_processes = set(re.findall(r"^\d+", calls, re.MULTILINE))
    assert set(re.findall(r" kill\((-?\d+)", calls)) <= own_processes
    opened = [line for line in calls.splitlines() if f"/proc/{target.pid}" in line]
    assert opened
    assert not [line for line in opened if re.search("O_WRONLY|O_RDWR", line)]


def test_no_bpf_program_can_act_on_a_target(tmp_path):
    path = tmp_path / "p.dwell"
    with family() as target, recorder(path, "--wakers", "-p", target.pid) as dwell:
        code = "".join(
            rig.run("/usr/sbin/bpftool", "prog", "dump", "xlated", "id", program).stdout
            for program in bpf_programs(dwell.pid)
        )
    assert "call bpf_probe_read_user" in code
    assert not re.findall(r"call (bpf_probe_write_user|bpf_send_signal|bpf_override_return)", code)


def test_the_binary_is_hardened():
    elf = rig.run("readelf", "-W", "--program-headers", "--dynamic", "--dyn-syms", rig.DWELL).stdout
    assert re.search(r"FLAGS_1\).* NOW PIE", elf)
    assert "GNU_RELRO" in elf
    assert re.search(r"GNU_STACK .* RW  0x", elf)
    assert not re.search(r"TEXTREL|RPATH|RUNPATH|LOAD .* RWE", elf)
    assert "__stack_chk_fail" in elf
    assert "__snprintf_chk" in elf
    # Its frame holds a buffer of several pages, each of which is probed.
    code = rig.run("objdump", "--disassemble=outfile_copy", rig.DWELL).stdout
    assert re.search(r"sub +\$0x1000,%rsp\n.*orq? +\$0x0,\(%rsp\)", code)
