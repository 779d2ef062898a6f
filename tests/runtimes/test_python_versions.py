"""Python stacks on each version from conda-forge."""

import re

import pytest

import rig

pytest.register_assert_rewrite("python_rows", "python_call_rows")

import python_call_rows as calls  # noqa: E402 - only after pytest knows to rewrite its assertions
import python_rows as rows  # noqa: E402

VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")


def python_of(version):
    return rig.conda(f"python{version}") / "bin/python3"


class TestVersions(rows.Rows, calls.CallRows):
    @pytest.fixture(scope="class", params=VERSIONS)
    def python(self, request):
        return python_of(request.param)


@pytest.mark.parametrize("version", ["3.9", "3.14t"])
def test_stripped_with_the_gil_on(tmp_path, version):
    python = python_of(version)
    rig.run("strip", "-o", tmp_path / "python3", python)
    home = python.parents[1]
    settings = {"PYTHONHOME": str(home), "LD_LIBRARY_PATH": str(home / "lib"), "PYTHON_GIL": "1"}
    command = ("env", *(f"{name}={value}" for name, value in settings.items()))
    cases = (rows.CASES, "paths", "contends", "collects")
    recording = rig.record(tmp_path, "-F", rows.HZ, "--", *command, tmp_path / "python3", *cases)
    rows.assert_four_paths(recording)
    rows.assert_gil_waits(recording)
    rows.assert_collections(recording)


def test_native_frames_are_where_pythons_own_sampler_has_them(tmp_path):
    python, output = python_of("3.15"), tmp_path / "sampler.txt"
    sampler = (python, "-m", "profiling.sampling", "run", "--native", "--blocking", "--collapsed")
    rig.run(*sampler, "-o", output, calls.CALLS, *["routes"] * 4)
    asleep = calls.CALLS.read_text().split("\n").index("        time.sleep(seconds)") + 1
    # The sampler shows a frame of the interpreter's own, which tracebacks leave out.
    text = output.read_text().replace("__init__:__init__:-1;", "")
    stacks = rig.Stacks.from_collapsed(text).under(re.compile(f":rest:{asleep}$"))
    true = calls.routes([re.sub(r".*[:.](\w+):\d+$", r"\1", f) for f in stack] for stack in stacks)
    assert true["sorted"] == {"<native> rest"} and true["function"] == {"rest"}

    recording = rig.record(tmp_path, "-F", rows.HZ, "--", python, calls.CALLS, "routes")
    found = calls.sleeping_routes(recording, "--native")
    # On a busy machine the sampler may miss a route.
    assert {route: found[route] for route in true} == true


def test_one_version_execs_another(tmp_path):
    script = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
    command = (python_of("3.10"), "-c", script, python_of("3.15"), rows.CASES, "paths")
    rows.assert_four_paths(rig.record(tmp_path, "-F", rows.HZ, "--", *command))
