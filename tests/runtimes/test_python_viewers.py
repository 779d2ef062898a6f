"""The pstats of a Python program, in the viewers that Python programmers use."""

import json
import random
import re
import socket
import urllib.parse

import pytest

import rig
import synthetic
from python_rows import CASES, line_of, record_cases

PATHS = ("a.c", "a.d", "b.a.c", "b.a.d")


@pytest.fixture(scope="module")
def programs():
    return rig.conda("pstats-viewers") / "bin"


@pytest.fixture(scope="module")
def recording(programs, tmp_path_factory):
    return record_cases(tmp_path_factory.mktemp("viewers"), programs / "python3", "paths")


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def draw(programs, profile, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with rig.background(programs / "snakeviz", "-s", "-H", "127.0.0.1", "-p", port, profile):
        rig.wait_until(lambda: is_listening(port), "SnakeViz")
        url = f"http://127.0.0.1:{port}/snakeviz/{urllib.parse.quote(str(profile), safe='')}"
        drawn = rig.run("node", rig.TESTS / "runtimes/snakeviz.mjs", url, tmp_path / "icicle.png")
    return json.loads(drawn.stdout)


def box_at(boxes, path):
    """Follows a path of functions down the icicle, from `paths`."""
    box = next(box for box in boxes if "(paths" in box["name"])
    for name in path:
        row = min(other["y"] for other in boxes if other["y"] > box["y"])
        (box,) = (
            other
            for other in boxes
            if other["y"] == row
            and box["x"] < other["x"] + other["width"] / 2 < box["x"] + box["width"]
            and re.search(rf"\({name}\b", other["name"])
        )
    return box


@pytest.mark.parametrize("paths", [(), ("--split-paths",)], ids=["default", "split"])
def test_snakeviz_draws_each_path_at_its_true_width(programs, recording, tmp_path, paths):
    boxes = draw(programs, recording.export(".pstats", "--python", *paths), tmp_path)
    total = sum(recording.measured[path] for path in PATHS)
    for path in PATHS:
        share = box_at(boxes, path.split("."))["width"] / box_at(boxes, [])["width"]
        assert share == pytest.approx(recording.measured[path] / total, abs=0.03)


def shares_by_path(boxes):
    """A box under one of its own name is that function's own time."""
    root, *rest = sorted(boxes, key=lambda box: box["y"])
    placed, shares = [(root, ())], rig.Stacks()
    for box in rest:
        middle = box["x"] + box["width"] / 2
        parent, path = next(
            (above, path)
            for above, path in reversed(placed)
            if above["y"] < box["y"] and above["x"] < middle < above["x"] + above["width"]
        )
        if box["name"] != parent["name"]:
            path = (*path, re.search(r"\((\w+)", box["name"])[1])
            shares.add(path, box["width"] / root["width"])
        placed.append((box, path))
    return shares


@pytest.mark.parametrize("seed", [1, 2])
def test_snakeviz_is_within_1_percent_on_a_tangled_program(programs, tmp_path, seed):
    chance, true = random.Random(seed), rig.Stacks()
    builder = synthetic.Builder(tmp_path / "tangled.dwell")
    thread = builder.thread(1, "app", 1, "app")
    for _ in range(60):
        path, seconds = ["main"], chance.expovariate(1)
        for _ in range(chance.randint(1, 5)):
            path.append(chance.choice([name for name in "abcde" if name != path[-1]]))
        builder.spend(thread, seconds, [("/app.py", 1, name) for name in path])
        for depth in range(len(path)):
            true.add(path[: depth + 1], seconds)
    drawn = shares_by_path(
        draw(programs, builder.finish().export(".prof", "--by", "none"), tmp_path)
    )
    errors = {
        path: abs(drawn.get(path, 0) - true.get(path, 0) / true["main",])
        for path in drawn.keys() | true.keys()
    }
    # SnakeViz leaves out what is under 0.1% of its parent, and boxes under half a pixel.
    assert {path: error for path, error in errors.items() if error > 0.011} == {}


def test_gprof2dot_draws_the_calls(programs, recording):
    profile = recording.export(".pstats", "--python", "--merge-paths")
    graph = rig.run(programs / "gprof2dot", "-f", "pstats", profile).stdout
    names = dict(re.findall(r'^\t(\d+) \[.*label="python_cases:\d+:(\w+)\\n', graph, re.MULTILINE))
    edges = re.findall(r"^\t(\d+) -> (\d+) ", graph, re.MULTILINE)
    calls = {f"{names[a]}>{names[b]}" for a, b in edges if a in names and b in names}
    calls -= {"main>switches", "main>print_times"}  # which a tick may or may not find
    assert calls == {"main>paths", "paths>a", "paths>b", "b>a", "a>c", "a>d", "c>nap", "d>nap"}


def test_keys_are_those_of_cprofile(programs, recording, tmp_path):
    python, theirs = programs / "python3", tmp_path / "cprofile.pstats"
    rig.run(python, "-m", "cProfile", "-o", theirs, CASES, "paths")
    script = "import json, pstats, sys; print(json.dumps(list(pstats.Stats(sys.argv[1]).stats)))"

    def keys(path):
        return {tuple(key) for key in json.loads(rig.run(python, "-c", script, path).stdout)}

    wanted = {(str(CASES), line_of(f"def {name}("), name) for name in ("paths", "a", "b", "c", "d")}
    assert wanted <= keys(theirs) & keys(recording.export(".pstats", "--merge-paths"))
