"""Recordings of several hosts, merged."""

import json
import shutil

import pytest

import rig
import synthetic
from readers import READERS, speedscope_timelines

SECONDS = {"web1": 1, "web2": 3}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """The same program on each host, under the same pid."""
    folder = tmp_path_factory.mktemp("hosts") / "fleet"
    folder.mkdir()
    for host, seconds in SECONDS.items():
        builder = synthetic.Builder(folder / f"{host}.dwell")
        thread = builder.thread(10, "app", 10, "app")
        builder.spend(thread, seconds, ("main", "work"))
        builder.spend(thread, 2 * seconds, ("main", "nap"), synthetic.SLEEP)
        builder.finish(host=host)
    return rig.Recording(folder)


@pytest.mark.parametrize("name", [name for name in READERS if name != "trace"])
def test_each_format_keeps_hosts_apart(fleet, name):
    found = dict.fromkeys(SECONDS, 0)
    for stack, seconds in READERS[name](fleet, "--by", "host").items():
        (host,) = SECONDS.keys() & stack
        found[host] += seconds * ("work" in stack)
    assert found == pytest.approx(SECONDS)


def test_by_default_one_program_on_all_hosts_is_added_up(fleet):
    assert fleet.stacks()["app", "main", "work"] == 4


def test_a_pid_is_shown_with_its_host(fleet):
    stacks = fleet.stacks("--by", "thread")
    for host, seconds in SECONDS.items():
        assert stacks[host, "app (10)", "app (10)", "main", "work"] == seconds
    assert {name.split(" / ")[0] for name in speedscope_timelines(fleet)} == set(SECONDS)
    events = json.loads(fleet.export(".trace.json").read_text())["traceEvents"]
    names = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    assert sorted(names.values()) == ["web1 / app", "web2 / app"]


def test_the_summary_and_json_give_each_hosts_time(fleet):
    assert "cpu by host: web2 3.00 s, web1 1.00 s" in rig.dwell("report", fleet.path).stdout
    document = json.loads(fleet.export(".json").read_text())
    assert {host["name"]: host["cpu_ns"] / 1e9 for host in document["hosts"]} == SECONDS
    assert {each["host"]: each["cpu_ns"] / 1e9 for each in document["threads"]} == SECONDS


def test_one_host_is_named_only_on_request(fleet, tmp_path):
    alone = rig.Recording(shutil.copy(fleet.path / "web1.dwell", tmp_path / "alone.dwell"))
    assert alone.stacks("--by", "thread")["app (10)", "app (10)", "main", "work"] == 1
    assert alone.stacks("--by", "host")["web1", "app", "main", "work"] == 1
