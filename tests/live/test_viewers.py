"""The svg, pprof and trace formats, against collapsed and the programs that read them."""

import json
import re
from collections import defaultdict
from xml.etree import ElementTree

import pytest
from pytest import approx

import rig
import scenes

SVG = "{http://www.w3.org/2000/svg}"
every_view = pytest.mark.parametrize("view", scenes.VIEWS, ids=" ".join)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return scenes.server(tmp_path_factory.mktemp("viewers") / "server.dwell")


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewers") / "crowd.dwell"
    return scenes.crowd(path, threads=8, samples=4000, stacks=300)


def pprof(path, *options):
    result = rig.run("go", "tool", "pprof", "-unit=ns", *options, path)
    assert re.fullmatch(r"(tagfocus:Interpreted .*\n)?", result.stderr)
    return result.stdout


def pprof_total(path, *options):
    shown = re.search(r"accounting for (\d+)", pprof(path, "-top", "-nodefraction=0", *options))
    return int(shown[1]) / 1e9


def pprof_stacks(path):
    stacks = rig.Stacks()
    for trace in re.split(r"^-+\+-+\n", pprof(path, "-traces"), flags=re.MULTILINE)[1:-1]:
        ns, frames = re.search(r"^ *(\d+)ns +(.*)", trace, re.MULTILINE | re.DOTALL).groups()
        names = [frame.strip().removesuffix(" (inline)") for frame in frames.splitlines()]
        stacks.add(names[::-1], int(ns) / 1e9)
    return stacks


def own_times(totals):
    """Stacks, from the total of each path."""
    own = rig.Stacks()
    for path, ns in totals:
        own.add(path, ns)
        own.add(path[:-1], -ns)
    return {path: ns / 1e9 for path, ns in own.items() if path and ns}


def svg_stacks(path):
    rows, totals = [], []
    for box in ElementTree.parse(path).find(f"{SVG}svg"):
        left, width = (float(box.get(key).rstrip("%")) for key in ("x", "width"))
        rows = [row for row in rows if row["y"] < int(box.get("y"))]
        if rows:
            assert rows[-1]["left"] <= left and left + width <= rows[-1]["right"] + 1e-3
        name = box.find(f"{SVG}text").text.replace(" [k]", "_[k]")
        rows.append({"y": int(box.get("y")), "left": left, "right": left + width, "name": name})
        totals.append((tuple(row["name"] for row in rows[1:]), int(box.get("data-ns"))))
        assert width == approx(100 * totals[-1][1] / totals[0][1], abs=1e-3)
    return own_times(totals)


class Trace:
    """Fails unless slices nest strictly, and each flow has two ends that lie inside slices."""

    def __init__(self, path):
        events = json.loads(path.read_text())["traceEvents"]
        self.names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        self.tracks = defaultdict(list)
        self.flows = defaultdict(dict)
        for event in events:
            if event["ph"] == "X":
                self.tracks[event["tid"]].append(event)
            elif event["ph"] in "sf":
                self.flows[event["id"]][event["ph"]] = event
        for slices in self.tracks.values():
            self.nest(slices)
        for flow in self.flows.values():
            assert flow["s"]["ts"] < flow["f"]["ts"]
            for end in flow.values():
                end["in"] = self.stack_at(end["tid"], end["ts"])
                assert end["in"]

    @staticmethod
    def nest(slices):
        around = []
        slices.sort(key=lambda event: (event["ts"], -event["dur"]))
        for event in slices:
            event["end"] = event["ts"] + event["dur"]
            around = [outer for outer in around if outer["end"] > event["ts"]]
            assert event["dur"] > 0
            assert not around or event["end"] <= around[-1]["end"]
            name = event["name"] + ("_[k]" if event["cat"] == "kernel" else "")
            event["path"] = (*(around[-1]["path"] if around else ()), name)
            around.append(event)

    def stack_at(self, tid, time):
        return [event["name"] for event in self.tracks[tid] if event["ts"] < time < event["end"]]

    def stacks(self, weight):
        slices = [event for track in self.tracks.values() for event in track]
        return own_times((e["path"], weight(e)) for e in slices if e["cat"] != "wakeup")


def sampled(event):
    return event["args"]["sampled_ns"]


@every_view
def test_pprof_agrees_with_collapsed(server, view):
    assert pprof_stacks(server.export(".pb.gz", *view)) == approx(server.stacks(*view))


def test_pprof_types_and_labels(server):
    path = server.export(".pprof")
    assert "Type: wall" in pprof(path, "-top")
    expected = {
        "-sample_index=wall": 12,
        "-sample_index=cpu": 2.75,
        "-sample_index=off_cpu": 9.25,
        "-tagfocus=state=uninterruptible": 2,
        "-tagfocus=thread=idler": 4,
        "-tagfocus=pid=100": 8,
        "-tagfocus=tid=101": 4,
    }
    assert {option: pprof_total(path, option) for option in expected} == expected


@every_view
def test_svg_agrees_with_collapsed(server, view):
    assert svg_stacks(server.export(".svg", *view)) == approx(server.stacks(*view))


@every_view
def test_trace_agrees_with_collapsed(server, view):
    trace = Trace(server.export(".trace.json", *view))
    expected = server.stacks(*view, "--by", "none")
    assert trace.stacks(sampled) == approx(expected)
    assert trace.stacks(lambda event: event["dur"] * 1000) == approx(expected)


def test_trace_flow_joins_waker_and_sleeper(server):
    trace = Trace(server.export(".trace.json"))
    (flow,) = trace.flows.values()
    assert [trace.names[flow[end]["tid"]] for end in "sf"] == ["main", "worker"]
    assert flow["f"]["ts"] == approx(1e6, abs=1)
    assert flow["f"]["in"][1] == "take_lock" and flow["f"]["in"][-1] == "[sleep]"
    for view in (("--to", "0.9"), ("-t", "101")):
        assert not Trace(server.export(".trace.json", *view)).flows


def test_overlapping_samples(crowd):
    stacks = crowd.stacks("--by", "none")
    assert Trace(crowd.export(".trace.json")).stacks(sampled) == approx(stacks, abs=1e-6)
    assert pprof_stacks(crowd.export(".pprof", "--by", "none")) == approx(stacks, abs=1e-6)


def test_hostile_names(tmp_path):
    recording = scenes.hostile(tmp_path / "hostile.dwell")
    found = (
        svg_stacks(recording.export(".svg")),
        pprof_stacks(recording.export(".pprof")),
        Trace(recording.export(".trace.json")).stacks(sampled),
    )
    for stacks in found:
        assert {f"f{name}" for name in scenes.HOSTILE} <= {stack[-1] for stack in stacks}


def test_stacks_16000_deep(tmp_path):
    recording = scenes.deep(tmp_path / "deep.dwell", 16000)
    view = ("--from", "15.99")
    assert pprof_total(recording.export(".pprof", *view)) == 1.01
    assert len(ElementTree.parse(recording.export(".svg", *view)).find(f"{SVG}svg")) == 16004
    events = json.loads(recording.export(".trace.json", *view).read_text())["traceEvents"]
    assert sum(event["name"] == "descend" for event in events) == 16000


def test_no_samples(server):
    view = ("--mode", "cpu", "--comm", "idler")
    assert pprof_total(server.export(".pprof", *view)) == 0
    assert svg_stacks(server.export(".svg", *view)) == {}
    assert not Trace(server.export(".trace.json", *view)).tracks


def test_recorded_workload(tmp_path):
    recording = rig.record(tmp_path, "--", rig.workload("demo"))
    stacks = recording.stacks("--by", "none")
    assert pprof_total(recording.export(".pb.gz")) == approx(stacks.time(), abs=1e-5)
    assert Trace(recording.export(".trace.json")).stacks(sampled) == approx(stacks, abs=1e-6)
