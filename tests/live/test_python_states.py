"""Whose frames and names a thread has, on Debian's python3."""

import pytest

import rig
from truth import assert_slept, seconds

pytest.register_assert_rewrite("python_rows", "python_state_rows")

from python_state_rows import StateRows  # noqa: E402 - only after pytest knows to rewrite it

PYTHON = "/usr/bin/python3"


class TestDebian(StateRows):
    @pytest.fixture(scope="class")
    def python(self):
        return PYTHON


@pytest.mark.parametrize(
    "arguments, title",
    [
        (("-u", "-X", "utf8", "folder/my app.py", "-m", "x"), "python3 my app.py"),
        (("-Bm", "folder.my app"), "python3 -m folder.my app"),
        (("-c", "import time; time.sleep(0.3)"), "python3 -c"),
    ],
)
def test_a_process_is_called_after_its_script(tmp_path, arguments, title):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/my app.py").write_text("import time; time.sleep(0.3)")
    recording = rig.record(tmp_path, "--", PYTHON, *arguments, cwd=tmp_path)
    thread = recording.thread("python3")
    for name in (title, "python3"):
        stacks = recording.stacks("--by", "process", "--comm", name).under("[sleep]")
        # Python sleeps until a deadline, and may be preempted after it has set that.
        assert_slept(stacks.time() + seconds(thread, "runqueue"), 0.3, recording)
        assert {stack[0].partition(" (")[0] for stack in stacks} == {title}
    assert (thread["title"], thread["process_title"]) == ("MainThread", title)
