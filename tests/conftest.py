"""Fixtures and rules for every pytest suite under tests/."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("rig", "node_rig", "stress", "task_rig", "truth")
pytest.register_assert_rewrite("python_rows", "python_call_rows", "python_state_rows", "vm_rows")

import rig  # noqa: E402 - only after pytest knows to rewrite its assertions

# Under sudo, dwell would run commands as the invoking user, who can't reach the tests' folders.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(variable, None)
# Otherwise one test's fast switches would cost another a stack, on a kernel that hides some.
os.environ["DWELL_BACKSTOP"] = "1"
# Under nohup or in a background job these are ignored. Children would inherit that, but no handler.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    refuse_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_skip_in_ci((yield).get_result())


def pytest_runtest_logreport(report):
    """A guest's run is long, and may be cut off before its summary."""
    if rig.IN_GUEST and report.failed:
        print(f"\n{report.longreprtext}", flush=True)


@pytest.fixture
def public():
    """A folder that another user can reach, with a copy of dwell."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o1777)
        shutil.copy(rig.DWELL, Path(name) / "dwell")
        yield Path(name)


@pytest.fixture
def redis(tmp_path):
    """Debian's redis-server, listening on a Unix socket only."""
    with rig.redis_server(tmp_path) as server:
        yield server
