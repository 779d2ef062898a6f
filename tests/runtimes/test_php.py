"""PHP's stacks, against debug_backtrace() and the program's own clocks."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

import pytest

import rig

pytest.register_assert_rewrite("vm_rows")

import vm_rows as rows  # noqa: E402 - only after pytest knows to rewrite its assertions

CASES = rig.TESTS / "workloads/php_cases.php"
DEBIAN = Path("/usr/bin/php8.2")
SCENES = ("calls", "shares", "collects", "compiles", "churns", "recurses")


def php_of(version: str) -> Path:
    return DEBIAN if version == "debian" else rig.conda(f"php{version}") / "bin/php"


def opcache(jit: str) -> list[str]:
    settings = ("enable_cli=1", "file_update_protection=0", "jit_buffer_size=16M", f"jit={jit}")
    return [f"-dopcache.{setting}" for setting in settings]


def assert_calls(recording: rig.Recording) -> None:
    found = rows.sleeping_stacks(recording, "usleep", ("array_map", "Fiber::start"))
    assert found == rows.true_stacks(recording)


def assert_shares(recording: rig.Recording) -> None:
    rows.assert_shares(recording, "App\\Orders::light", "App\\Orders::heavy", "App\\work")


@pytest.fixture(scope="module", params=["8.1", "debian", "8.5"])
def recording(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> rig.Recording:
    return rows.record(tmp_path_factory.mktemp("php"), php_of(request.param), CASES, *SCENES)


def test_stacks_are_debug_backtraces(recording: rig.Recording) -> None:
    assert_calls(recording)


def test_shares_agree_with_the_clock(recording: rig.Recording) -> None:
    assert_shares(recording)


def test_a_running_function_is_at_its_own_lines(recording: rig.Recording) -> None:
    line = CASES.read_text().split("\n").index("    return ($sum * 31 + $i) % 1000003;") + 1
    adding = recording.stacks("--mode", "cpu", "--lines").under(rows.named("App\\add"))
    assert adding.time(re.compile(rf"^App\\add .*:{line}\)")) > 0.5 * adding.time()


def test_the_collector_and_the_compiler_are_marked(recording: rig.Recording) -> None:
    rows.assert_collections(recording, "App\\collects", "gc_collect_cycles")
    rows.assert_compiles(recording, "App\\compiles")


def test_freed_code_lends_no_name(recording: rig.Recording) -> None:
    rows.assert_fresh_names(recording, r"made(\d+) [^;]*;\{closure[^;]*:(\d+)\)", 1)


def test_a_deep_stack_is_whole_or_says_that_it_is_not(recording: rig.Recording) -> None:
    rows.assert_depths(recording, "App\\descend", "usleep")


@pytest.mark.parametrize(
    ("version", "jit"), [("8.1", "function"), ("debian", "tracing"), ("8.5", "tracing")]
)
def test_the_jit(tmp_path: Path, version: str, jit: str) -> None:
    extension = ["-dzend_extension=opcache"] if version == "8.1" else []
    command = (php_of(version), *extension, *opcache(jit), CASES)
    recording = rows.record(tmp_path, *command, "jit", "calls", "shares", "matches")
    assert rows.told(recording, "jit") == ["1"]
    assert_calls(recording)
    assert_shares(recording)
    matching = recording.stacks("--mode", "cpu").under(rows.named("App\\matches"))
    assert matching.time("preg_match") > 0.9 * matching.time()
    assert matching.time("[truncated]") <= 0.02 * matching.time()


def test_a_running_process_in_a_container(tmp_path: Path) -> None:
    stacks = rows.attach(tmp_path, DEBIAN, CASES, "waits")
    assert stacks.time(rows.named("{main}"), rows.named("App\\waits"), "fgets") > 0.2


def test_a_brief_script(tmp_path: Path) -> None:
    recording = rows.record(tmp_path, DEBIAN, "-n", "-r", "function f() { usleep(20000); } f();")
    assert recording.stacks().time(rows.named("f"), "usleep") > 0.015


def test_a_damaged_list_of_frames_is_truncated(tmp_path: Path) -> None:
    recording = rows.record(tmp_path, DEBIAN, CASES, "corrupts")
    sleeping = recording.stacks("--mode", "off-cpu").under("usleep")
    assert {stack[1] for stack in sleeping} == {"[truncated]"}
    assert {sum("corrupts" in frame for frame in stack) for stack in sleeping} == {1}
    assert sleeping.time() > 0.09 and sleeping.time(rows.named("{main}")) == 0


def test_an_unknown_version_gets_native_frames_and_one_warning(tmp_path: Path) -> None:
    future, apis = tmp_path / "php", (struct.pack("<I", api) for api in (20220829, 20990101))
    future.write_bytes(DEBIAN.read_bytes().replace(*apis))
    future.chmod(0o755)
    recording = rows.record(tmp_path, future, "-n", CASES, "calls")
    assert recording.stderr.count("PHP with the API of 20990101") == 1
    stacks = recording.stacks()
    assert stacks.time("execute_ex") > 0.1 and stacks.time(re.compile(r"\.php")) == 0


def fastcgi_request(script: Path) -> bytes:
    def record(kind: int, body: bytes = b"") -> bytes:
        return struct.pack(">BBHHBx", 1, kind, 1, len(body), 0) + body

    begin, parameters, stdin, responder = 1, 4, 5, b"\0\1\0\0\0\0\0\0"
    pairs = ((b"REQUEST_METHOD", b"GET"), (b"SCRIPT_FILENAME", bytes(script)))
    body = b"".join(struct.pack(">BI", len(k), len(v) | 1 << 31) + k + v for k, v in pairs)
    return record(begin, responder) + record(parameters, body) + record(parameters) + record(stdin)


@pytest.fixture(
    params=[["-dopcache.enable=0"], opcache("off"), opcache("tracing")],
    ids=["bare", "opcache", "jit"],
)
def fpm(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[int]:
    """Its workers are replaced often, and a new one has touched none of opcache's pages."""
    pool = f"listen={tmp_path}/socket\nuser=root\npm=static\npm.max_children=2\npm.max_requests=50"
    (tmp_path / "fpm.conf").write_text(f"[global]\nerror_log={tmp_path}/log\n[shop]\n{pool}\n")
    command = ("/usr/sbin/php-fpm8.2", "-F", "-R", "-y", tmp_path / "fpm.conf", *request.param)
    with rig.background(*command) as server:
        yield server.pid


def test_fpm_under_load(tmp_path: Path, fpm: int) -> None:
    request = fastcgi_request(rig.TESTS / "workloads/php_shop.php")
    stacks = rows.under_load(tmp_path, fpm, tmp_path / "socket", request, 1000)
    rows.assert_server(stacks, re.compile(r"php_shop\.php"))
    running = stacks.under("preg_replace_callback")
    assert (
        running.time(rows.named("{main}"), "array_map", rows.named("Shop\\render"))
        == running.time()
        > 0
    )
