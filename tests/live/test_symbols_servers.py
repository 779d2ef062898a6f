"""Names from debuginfod servers on loopback, in real recordings."""

import functools
import http.server
import os
import re
import socket
import threading
from pathlib import Path

import pytest

import rig
import symbols_rig as sym
from steering import family, own_processes, recorder

HZ = 999


def environment(folder, port):
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    cache = str(folder / "cache")
    return env | {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": cache}


def test_a_server_is_used_only_when_it_is_named(tmp_path):
    program = sym.build_c(tmp_path / "program", "-g")
    start = sym.functions(program)["hot"].start
    sym.split_debug(program, tmp_path / "served/program.debug")
    # The server can't be told which address to listen on, so it gets a network of its own.
    script = """
        ip link set lo up
        DEBUGINFOD_URLS= debuginfod -p 8002 -d index -F served >log 2>&1 &
        until DEBUGINFOD_CACHE_PATH=$(mktemp -dp .) debuginfod-find debuginfo ./program &>/dev/null
        do sleep 0.1; done
        DEBUGINFOD_URLS= "$1" record -o without.dwell -- ./program 0.2
        "$1" record -o with.dwell -- ./program 0.2
    """
    command = ("unshare", "--net", "bash", "-euc", script, "-", rig.DWELL)
    rig.run(*command, env=environment(tmp_path, 8002), cwd=tmp_path)
    assert rig.Recording(tmp_path / "without.dwell").stacks().time(f"[program+{start:#x}]") > 0
    assert rig.Recording(tmp_path / "with.dwell").stacks().time("outer", "hot", "inlined") > 0


def test_a_silent_server_is_given_up_and_costs_no_samples(tmp_path):
    # While naming waits for the server, the program's stacks would fill the buffer twice over.
    program = tmp_path / "places"
    rig.run("strip", "--strip-debug", "-o", program, rig.BUILD / "native/places-bfd")
    options = ("-q", "-F", HZ, "--buffer-size", "16M")
    with socket.create_server(("127.0.0.1", 0)) as server:
        env = environment(tmp_path, server.getsockname()[1])
        recording = rig.record(tmp_path, *options, "--", program, "frames", 1500, 4, 4000, env=env)
    assert recording.stderr.count("take too long") == 1
    assert recording.json()["samples"]["lost"] == 0
    spun = recording.stacks("--mode", "cpu").time("main", "spin_here")
    rig.assert_sampled(spun, 1.5, HZ, stolen=recording.stolen)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A stripped program, and the port of a server that has its debug file."""
    folder = tmp_path_factory.mktemp("served")
    program = sym.build_c(folder / "program", "-g")
    digits = re.search(r"Build ID: (\w+)", rig.run("readelf", "-n", program).stdout)[1]
    sym.split_debug(program, folder / f"buildid/{digits}/debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield program, server.server_port
        server.shutdown()


def record_with(folder, program, env, mounts=""):
    """Whether the program's functions got names, and the warnings. `mounts` is a script."""
    script = f'{mounts}\n"$DWELL" record -q -F {HZ} -o {folder}/p.dwell -- {program} 0.1'
    errors = rig.in_namespace(script, env=env, cwd=folder).stderr
    named = rig.Recording(folder / "p.dwell").stacks().time("outer", "hot", "inlined") > 0
    return named, [line for line in errors.splitlines() if "debug files" in line]


@pytest.mark.parametrize(
    "mounts",
    [
        "mkdir cache; mount -t tmpfs -o ro none cache",
        "mkdir cache; mount -t tmpfs -o size=16k none cache",
        "export DEBUGINFOD_CACHE_PATH=$PWD/no/such/folder",
        "unset DEBUGINFOD_CACHE_PATH XDG_CACHE_HOME; export HOME=$PWD/nonexistent",
    ],
    ids=["read-only", "full", "no-parent", "no-home"],
)
def test_names_need_no_cache(tmp_path, served, mounts):
    program, port = served
    (scratch := tmp_path / "scratch").mkdir()
    env = environment(tmp_path, port) | {"TMPDIR": str(scratch)}
    assert record_with(tmp_path, program, env, mounts) == (True, [])
    assert list(scratch.iterdir()) == []


def test_with_nowhere_to_write_there_is_one_warning(tmp_path, served):
    program, port = served
    env = environment(tmp_path, port) | {"TMPDIR": str(tmp_path / "cache")}
    mounts = "mkdir cache; mount -t tmpfs -o ro none cache"
    named, (warning,) = record_with(tmp_path, program, env, mounts)
    assert not named
    assert "set DEBUGINFOD_CACHE_PATH" in warning


def test_a_server_that_refuses_gets_one_warning(tmp_path, served):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        env = environment(tmp_path, deaf.getsockname()[1])
        named, (warning,) = record_with(tmp_path, served[0], env)
    assert not named
    assert "Connection refused" in warning


def test_the_service_has_a_cache_that_it_can_write(tmp_path, served):
    program, port = served
    unit = (rig.ROOT / "user/monitor/dwell-monitor.service").read_text()
    env = {"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}"}
    env |= dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.MULTILINE))
    # What systemd does with CacheDirectory=, and with the rest under ProtectSystem=strict.
    (name,) = re.findall(r"^CacheDirectory=(.*)", unit, re.MULTILINE)
    mounts = f"""
        mkdir cache
        mount -t tmpfs none /var
        mkdir -p /var/cache/{name}
        mount --bind cache /var/cache/{name}
        mount -o remount,ro /var
    """
    assert record_with(tmp_path, program, env, mounts) == (True, [])
    assert any(file.stat().st_size for file in tmp_path.glob("cache/*/debuginfo"))


def test_only_a_process_without_capabilities_talks_to_servers(tmp_path, served):
    env = environment(tmp_path, served[1])
    prefix = ("env", "no_proxy=*", *(f"{key}={env[key]}" for key in env if "DEBUGINFOD" in key))
    with (
        family() as target,
        recorder(tmp_path / "p.dwell", "-p", target.pid, prefix=prefix) as dwell,
    ):
        own = own_processes(dwell.pid) | {"main": dwell.pid}

        def with_curl():
            maps = {name: Path(f"/proc/{pid}/maps").read_text() for name, pid in own.items()}
            return [name for name in maps if "libcurl" in maps[name]]

        assert rig.wait_until(with_curl) == ["dwell-fetcher"]
        status = Path(f"/proc/{own['dwell-fetcher']}/status").read_text()
    assert re.search(r"CapPrm:\t0+\n.*NoNewPrivs:\t1", status, re.DOTALL)
