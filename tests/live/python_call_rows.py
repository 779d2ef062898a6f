"""Calls between Python and C. A suite inherits CallRows, and gives it a `python` fixture."""

import json
import re

import pytest

import rig
from python_rows import HZ, PYTHON_FRAME

CALLS = rig.TESTS / "workloads/python_calls.py"
DIRECT = {
    "function": "rest",
    "keywords": "rest",
    "stars": "rest",
    "method": "method rest",
    "bound": "method rest",
    "loop": "generator rest",
    "delegate": "delegate generator rest",
}
THROUGH_C = {
    "awaits": "<native> awaits coroutine rest",
    "sorted": "<native> rest",
    "next": "<native> generator rest",
    "list": "<native> generator rest",
    "map": "<native> rest",
    "max": "<native> rest",
    "reduce": "<native> rest",
    "sub": "<native> rest",
    "operator": "<native> __add__ rest",
}


def routes(stacks):
    """By route, the Python frames and the markers from there to rest(), from lists of names."""
    found = {}
    for names in stacks:
        first = next(i for i, name in enumerate(names) if name.startswith("via_"))
        path = " ".join(names[first + 1 : names.index("rest") + 1])
        found.setdefault(names[first].removeprefix("via_"), set()).add(path)
    return found


def sleeping_routes(recording, view):
    stacks = recording.stacks(view).under(re.compile("^via_"), re.compile("^rest "), "[sleep]")
    return routes(
        [f.split(" ")[0].split(".")[-1] for f in s if f == "<native>" or PYTHON_FRAME.fullmatch(f)]
        for s in stacks
    )


def short_name(label):
    """What cProfile's label for a C callable comes to."""
    if match := re.fullmatch(r"<method '(.*)' of '(.*)' objects>", label):
        return f"{match[2]}.{match[1]}"
    return re.fullmatch(r"<built-in method (?:builtins\.)?(.*)>", label)[1]


def alternatives(name):
    start, choices, end = re.fullmatch(r"(?:(.*)\{)?([^{}]*)(?:\}(.*))?", name).groups("")
    return [start + choice + end for choice in choices.split(",")]


def callables_under(stacks, function):
    """Seconds by the frames of C callables under a function, in the --native view."""
    found = rig.Stacks()
    for stack, seconds in stacks.under(re.compile(f"^{function} ")).items():
        last = max(i for i, frame in enumerate(stack) if PYTHON_FRAME.fullmatch(frame))
        found.add([frame for frame in stack[last + 1 :] if frame[0] not in "<["], seconds)
    return found


class CallRows:
    @pytest.fixture(scope="class")
    def calls(self, python, tmp_path_factory):
        folder = tmp_path_factory.mktemp("calls")
        return rig.record(folder, "-F", HZ, "--", python, CALLS, "routes", "builtins")

    def test_native_stands_wherever_c_calls_python(self, calls, python):
        wanted = DIRECT | THROUGH_C
        if "python3.13t" in str(python):  # It specialises no code, so C resumes every generator.
            del wanted["loop"], wanted["delegate"]
        found = sleeping_routes(calls, "--native")
        assert {route: found[route] for route in wanted} == {r: {wanted[r]} for r in wanted}
        assert not calls.stacks().under("<native>")
        assert not calls.stacks("--python").under("<native>")

    def test_builtins_are_in_the_default_and_native_views(self, calls):
        for view in ((), ("--native",)):
            stacks = calls.stacks(*view)
            assert stacks.under(re.compile("^via_sorted "), "sorted", re.compile("^rest "))
            resting = stacks.under(re.compile("^rest "), "[sleep]")
            assert resting.under("time.sleep") == resting
            for name in ("sorted", "re.Pattern.findall", "zlib.compress", "_json.scanstring"):
                inside = stacks.under(re.compile(f"^in_{name.split('.')[-1]} "))
                assert inside.time(name) > inside.time() / 2
        assert not calls.stacks("--python").under("sorted")
        assert all(s[-2] == "time.sleep" for s in resting)

    def test_no_builtin_has_a_name_that_cprofile_denies(self, calls, python):
        stacks = calls.stacks("--native", "--mode", "cpu")
        truth = json.loads(rig.run(python, CALLS, "truth").stdout)
        named = [function for function in truth if any(callables_under(stacks, function))]
        assert len(named) > len(truth) / 2
        for function, labels in truth.items():
            true = [short_name(label) for label in labels]
            for path in callables_under(stacks, function):
                # cProfile shows no special method, and leaves out the type of a class method.
                if not true and all(name.endswith("__") for name in path):
                    continue
                names = [n for shown in path for n in alternatives(shown)]
                names += [name.split(".")[-1] for name in names]
                assert not path or (len(path) == 1 and set(names) & set(true)), (function, path)

    def test_shared_code_and_tail_calls_in_a_stripped_extension(self, python, tmp_path):
        ask = "import sysconfig; print(sysconfig.get_path('include'))"
        headers = rig.run(python, "-c", ask).stdout.strip()
        options = ("-O2", "-s", "-shared", "-fPIC", "-I", headers)
        rig.run("cc", *options, rig.TESTS / "python/extension.c", "-o", tmp_path / "extension.so")
        wanted = {
            "alone()": ("extension.alone",),
            "jumps()": ("extension.jumps",),
            "calls_method()": ("extension.calls_method",),
            "callee()": ("extension.callee",),
            "shared()": ("{extension.shared,extension.Thing.method}",),
            "jumps_to_method()": ("extension.{jumps_to_method,target}",),
            "Thing() + 1": (),
        }
        script = "from extension import *\n" + "".join(
            f"def call{i}(): {call}\ncall{i}()\n" for i, call in enumerate(wanted)
        )
        recording = rig.record(tmp_path, "-F", HZ, "--", python, "-c", script, cwd=tmp_path)
        stacks = recording.stacks("--native").under("[sleep]")
        for i, path in enumerate(wanted.values()):
            assert set(callables_under(stacks, f"call{i}")) == {path}
        assert not recording.stacks().under("extension.alone", re.compile(r"^\[extension"))
