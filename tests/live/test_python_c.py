"""Calls between Python and C on Debian's python3, which is stripped."""

import pytest

pytest.register_assert_rewrite("python_call_rows")

import python_call_rows as rows  # noqa: E402 - only after pytest knows to rewrite its assertions


class TestDebian(rows.CallRows):
    @pytest.fixture(scope="class")
    def python(self):
        return "/usr/bin/python3"
