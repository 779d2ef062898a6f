"""Whose frames and names a thread has, on each version from conda-forge."""

import pytest

import rig

pytest.register_assert_rewrite("python_rows", "python_state_rows")

from python_state_rows import StateRows  # noqa: E402 - only after pytest knows to rewrite it

PYTHONS = sorted(path.stem for path in (rig.TESTS / "setup/conda").glob("python3.*.txt"))


class TestStates(StateRows):
    @pytest.fixture(scope="class", params=PYTHONS)
    def python(self, request):
        return rig.conda(request.param) / "bin/python3"
