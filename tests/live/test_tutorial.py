"""The tutorial's program and commands give the answers that it says they do."""

import re
import shlex

import rig

TUTORIAL = (rig.ROOT / "docs/tutorial.md").read_text()


def test_the_tutorial_finds_the_wait_and_sees_it_go(tmp_path):
    program = re.search(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)[1]
    mended = "import functools\n" + program.replace("def load", "@functools.cache\ndef load")
    said = []
    for line in re.findall(r"^(?:sudo )?dwell (.*)", TUTORIAL, re.MULTILINE):
        (tmp_path / "app.py").write_text(mended if "after" in line else program)
        result = rig.dwell(*shlex.split(line.replace("python3", "/usr/bin/python3")), cwd=tmp_path)
        said.append(result.stdout + result.stderr)
    assert re.search(r"2\.\d\d s .* timer .*load_rules .*< handle < main", said[0])
    assert "load_rules (" in said[1]
    assert (tmp_path / "before.html").exists()
    assert re.search(r"significant .* -[12]\.\d\d s .*load_rules", said[-1])
