"""The pprof export as the input of Go's profile-guided optimisation."""

import os
import re

import rig

SOURCE = rig.TESTS / "symbols/guided.go"


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


def test_go_inlines_the_hot_call_and_not_the_cold_one(tmp_path):
    env = os.environ | {"CGO_ENABLED": "0", "GOPROXY": "off", "GOTOOLCHAIN": "local"}
    env["GOCACHE"] = str(rig.BUILD / "go-cache")

    def calls_inlined(*flags):
        command = (rig.conda("go") / "bin/go", "build", *flags, "-o", tmp_path / "guided", SOURCE)
        said = rig.run(*command, env=env, timeout=900).stderr
        return {int(line) for line in re.findall(r":(\d+):\d+: inlining call to mix", said)}

    assert not calls_inlined("-gcflags=-m")
    profile = rig.record(tmp_path, "-F", 999, "--", tmp_path / "guided").export(".pb.gz", "--lines")
    raw = rig.run("go", "tool", "pprof", "-raw", profile).stdout
    assert re.search(
        rf"main.wrapper \S+guided.go:{line_of('hot')} .*\n +main.main \S+:{line_of('outer')} ", raw
    )
    inlined = calls_inlined("-gcflags=-m", f"-pgo={profile}")
    assert line_of("hot") in inlined and line_of("cold") not in inlined
