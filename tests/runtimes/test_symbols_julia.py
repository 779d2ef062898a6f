"""Names in Julia's JIT code and in its system image."""

import os
import re

import rig
from readers import READERS

PROGRAM = """
@noinline spin(n) = sum(i -> sin(i), 1:n)
spin(30_000_000)
"""


def record(folder, **settings):
    julia = (rig.conda("julia") / "bin/julia", "--startup-file=no", "-e", PROGRAM)
    environment = os.environ | {"JITDUMPDIR": str(folder)} | settings
    return rig.record(folder, "-F", 499, "--", *julia, env=environment)


def test_the_summary_names_the_setting_that_names_jit_code(tmp_path):
    spin = re.compile(r"^julia_spin_\d+$")
    unnamed = record(tmp_path)
    assert unnamed.stacks().time(spin) == 0
    assert "ENABLE_JITPROFILING=1" in unnamed.report("--mode", "cpu")

    named = record(tmp_path, ENABLE_JITPROFILING="1")
    assert named.stacks("--mode", "cpu").time("_start", spin) > 0.1
    frames = {frame for stack in READERS["speedscope"](named) for frame in stack}
    inlined = named.query("SELECT name FROM function WHERE flags & 2 AND file LIKE '%.jl'")
    assert frames & {name for (name,) in inlined}
    assert [frame for frame in frames if frame.endswith(";")] == []
