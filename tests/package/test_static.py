"""`make static`, and what `make` says where a library is missing."""

import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import rig

STATIC = rig.BUILD / "dwell-static"


def test_it_is_one_small_file() -> None:
    headers = rig.run("readelf", "--program-headers", "--dynamic", STATIC).stdout
    assert "LOAD" in headers and "INTERP" not in headers and "NEEDED" not in headers
    assert STATIC.stat().st_size <= 15_000_000
    assert rig.run(STATIC, "--help").stdout == rig.dwell("--help").stdout


def test_it_records_and_reports_as_the_only_file_in_a_root(tmp_path: Path) -> None:
    shutil.copy(STATIC, tmp_path / "dwell")
    script = f"""
        mkdir proc sys tmp
        mount -t proc proc proc
        mount --rbind /sys sys
        chroot . /dwell check
        {rig.workload("never_wakes")} &
        until [[ $(</proc/$!/stat) == *"(never_wakes) S"* ]]; do sleep 0.01; done
        chroot . /dwell record -p $! -d 0.5 -o /tmp/p.dwell
        chroot . /dwell report /tmp/p.dwell -o p.collapsed -o p.html -o p.pb.gz
        chroot . /dwell diff /tmp/p.dwell /tmp/p.dwell
        chroot . /dwell top -p $! -d 1
    """
    printed = rig.in_namespace(script, cwd=tmp_path).stdout
    assert re.search(r"^limited +debuginfod", printed, re.MULTILINE)
    stacks = rig.Stacks.from_collapsed((tmp_path / "p.collapsed").read_text())
    assert stacks.time("_start", "main", "[sleep]") > 0.45


def test_its_monitor_serves(tmp_path: Path) -> None:
    with rig.background("sleep", 600) as target:
        command = (STATIC, "monitor", "--dir", tmp_path, "-p", target.pid)
        command += ("--listen", "localhost:0", "--no-auth")
        with rig.background(*command, stderr=subprocess.STDOUT) as monitor:
            while not (address := re.search(r"http://[^\s/]+", rig.read_line(monitor))):
                pass
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"dwell_" in opener.open(f"{address[0]}/metrics", timeout=rig.TIMEOUT).read()
            monitor.terminate()
            assert monitor.wait(rig.TIMEOUT) == 0


def test_make_names_all_that_is_missing(tmp_path: Path) -> None:
    environment = os.environ | {"MAKEFLAGS": "", "PKG_CONFIG_LIBDIR": str(tmp_path)}
    make = ("make", "-C", rig.ROOT, f"BUILD={tmp_path}", "BPFTOOL=no-bpftool")
    result = rig.run(*make, env=environment, check=False)
    assert result.returncode and not list(tmp_path.rglob("*.o"))
    for name in ("the program no-bpftool", "calls libbpf", "calls libpcre2-8"):
        assert name in result.stderr


def test_check_names_each_feature_that_a_kernel_lacks(tmp_path: Path) -> None:
    types = Path("/sys/kernel/btf/vmlinux").read_bytes()
    for name in (b"\0btf_bpf_loop\0", b"\0lost_samples\0"):
        assert name in types
        types = types.replace(name, name.upper())
    (tmp_path / "types").write_bytes(types)
    script = "mount --bind types /sys/kernel/btf/vmlinux; $DWELL check"
    printed = rig.in_namespace(script, cwd=tmp_path, check=False).stdout
    lacking = re.findall(r"^MISSING +kernel +lacks (.*), so ", printed, re.MULTILINE)
    assert lacking == ["bpf_loop", "perf's count of losses"]
    assert "MISSING" not in rig.dwell("check").stdout


def test_its_archive_is_reproducible_and_has_the_licences(tmp_path: Path) -> None:
    archives = []
    for name in ("first", "second"):
        folder = tmp_path / name / "dwell-x86_64"
        script = ("user/package/static/archive.sh", folder, STATIC, rig.BUILD / "share/dwell.1", "")
        rig.run(*script, cwd=rig.ROOT)
        archives.append(folder.with_name("dwell-x86_64.tar.xz"))
    assert archives[0].read_bytes() == archives[1].read_bytes()
    names = rig.run("tar", "-tf", archives[0]).stdout.split()
    for name in ("dwell", "licences/libc6", "licences/libdw", "licences/libzydis"):
        assert f"dwell-x86_64/{name}" in names
