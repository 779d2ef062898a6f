"""What dwell monitor serves, and what it refuses."""

import base64
import contextlib
import gzip
import re
import select
import shlex
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

import monitoring
import readers
import rig
import steering
from monitoring import BEARER, TOKEN
from truth import long_wait

STATES = "dwell_state_seconds_total"
ACTIVITIES = "dwell_activity_seconds_total"
PROFILE = "/debug/pprof/profile?seconds="


@pytest.fixture(scope="module")
def family():
    with steering.family() as process:
        yield process


@pytest.fixture(scope="module")
def served(tmp_path_factory, family):
    folder = tmp_path_factory.mktemp("served")
    options = ("-p", family.pid, "--rotate", "1s", "--activity", "idling=^idle$")
    with monitoring.monitor(folder / "history", *options, *monitoring.listening(folder)) as monitor:
        yield monitor
        assert monitor.stop() == ""


def basic(user_and_password):
    return {"Authorization": f"Basic {base64.b64encode(user_and_password.encode()).decode()}"}


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Authorization": "Bearer "},
        {"Authorization": f"Bearer {TOKEN[:-1]}"},
        {"Authorization": f"Bearer {TOKEN}0"},
        {"Authorization": TOKEN},
        {"Authorization": "Basic !"},
        basic(f"{TOKEN}:"),
    ],
)
def test_a_request_without_the_token_learns_nothing(served, headers):
    for path in ("/metrics", f"{PROFILE}1", "/other"):
        response = served.request(path, headers)
        assert response.status == 401
        assert response.body.startswith(b"send the token")


def test_the_token_may_be_a_password(served):
    assert served.request("/metrics", basic(f"anyone:{TOKEN}")).status == 200


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"path": "/"}, 404),
        ({"path": "/metrics", "method": "HEAD"}, 200),
        ({"path": "/metrics", "method": "DELETE"}, 405),
        ({"path": "/metrics", "headers": BEARER | {"Content-Length": "1000000000"}}, 413),
        ({"path": "/metrics", "headers": BEARER | {"Filler": "x" * 32_700}}, 431),
        *(({"path": PROFILE + seconds}, 400) for seconds in ("", "0", "-1", "1.5", "601")),
    ],
    ids=lambda value: str(value)[:50],
)
def test_statuses(served, request_, status):
    try:
        assert served.request(**request_).status == status
    except ConnectionError:
        # Closing a socket with unread input resets it, which can overtake the reply.
        assert status == 431


def test_counters_keep_the_time_of_what_has_ended(served, family):
    residents = {family.pid, *(steering.tid_of(family.pid, name) for name in ("worker", "idler"))}
    before = served.metrics()
    steering.add_visitors(family)
    after = served.fresh_metrics()
    assert not after.fallen_since(before)
    assert not after.label_values("thread")
    assert after.total(STATES, process="offspring") >= 0.1
    assert after.total(ACTIVITIES, process="family", activity="idling") == approx(after.recorded)

    threads = rig.Recording(served.folder).json()["threads"]
    visits = sum(each["wall_ns"] for each in threads if each["tid"] not in residents) / 1e9
    assert visits >= 0.2
    assert after.total(STATES) == approx(3 * after.recorded + visits, abs=1e-3)


def test_go_tool_pprof_fetches_a_profile(served, tmp_path):
    def fetch(credentials):
        url = f"http://{credentials}{served.address}{PROFILE}2"
        command = ("go", "tool", "pprof", "-top", "-cum", "-unit=ms", url)
        return rig.run("env", f"PPROF_TMPDIR={tmp_path}", *command, check=False)

    assert "send the token" in fetch("").stderr
    result = fetch(f"dwell:{TOKEN}@")
    assert result.returncode == 0, result.stderr
    assert "Type: wall" in result.stdout
    assert re.search(r" 2000ms +[\d.]+% +idle$", result.stdout, re.MULTILINE), result.stdout
    assert re.search(r" work$", result.stdout, re.MULTILINE)


def test_a_past_window_and_filters(served):
    def stacks(query):
        response = served.request(f"/debug/pprof/profile?{query}")
        assert response.status == 200, response.body
        return readers.pprof_stacks(response.body)

    start = time.time()
    live = stacks("seconds=3&mode=cpu&by=none&no-kernel")
    assert live.time("work") > 0 == live.time("[sleep]") + live.time(re.compile(r"_\[k\]"))
    window = {"from": f"@{start:.3f}", "to": f"@{start + 1.5:.3f}"}
    past = stacks("from={from}&to={to}&comm=idle&no-kernel=0".format(**window))
    assert past.time() == past.time("idle", "[sleep]") == pytest.approx(1.5)
    options = ("--from", window["from"], "--to", window["to"], "--comm", "idle")
    assert past == pytest.approx(rig.Recording(served.folder).stacks(*options), abs=2e-6)


def test_threads_are_merged_unless_asked_for(served):
    served.fresh_metrics()
    for query, has_threads in (("", False), ("&threads=1", True)):
        body = served.request(f"/debug/pprof/profile?from=-1s{query}").body
        profile = readers.protobuf_fields(gzip.decompress(body))
        labels = [label for each in profile[2] for label in readers.protobuf_fields(each)[3]]
        keys = {profile[6][readers.protobuf_fields(label)[1][0]] for label in labels}
        assert b"state" in keys and (b"tid" in keys) == has_threads
        assert profile[6][readers.protobuf_fields(profile[11][0])[1][0]] == b"cpu"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("second=5", "unknown parameter 'second'"),
        ("output=x", "unknown parameter 'output'"),
        ("mode=io", "wall, cpu, off-cpu or gil"),
        ("comm=(", "bad --comm pattern"),
        ("no-kernel=maybe", "1 or 0"),
        ("from=@5", "which covers 20"),
        ("from=-1s&seconds=1", "not both"),
    ],
)
def test_a_bad_query_is_refused_by_name(served, query, words):
    response = served.request(f"/debug/pprof/profile?{query}")
    assert response.status == 400 and words in response.body.decode()


def test_a_profile_holds_the_waits_that_outlast_it(tmp_path):
    """Naps of under a second are recorded only as they end, which may be after the next commit."""
    program = "import time\nprint(flush=True)\nwhile True: time.sleep(0.9)"

    def fetch(index):
        time.sleep(index / 6)
        response = monitor.request(f"{PROFILE}2")
        assert b"unfinished" not in gzip.decompress(response.body)
        return readers.pprof_stacks(response.body).time()

    with rig.background(sys.executable, "-c", program) as napper, ThreadPoolExecutor(6) as pool:
        rig.read_line(napper)
        options = ("-p", napper.pid, *monitoring.listening(tmp_path))
        with monitoring.monitor(tmp_path / "history", *options) as monitor:
            assert list(pool.map(fetch, range(6))) == [long_wait(2)] * 6


def connect(stack, monitor, text):
    connection = socket.create_connection(("127.0.0.1", monitor.port), rig.TIMEOUT)
    stack.enter_context(connection).sendall(text.encode())
    return connection


def is_closed(connection):
    with contextlib.suppress(ConnectionError):
        return select.select([connection], [], [], 0.1)[0] and not connection.recv(1)
    return True


def test_slow_clients_are_dropped_and_hold_nobody_up(served):
    def trickle():
        with contextlib.suppress(ConnectionError):
            slow.sendall(b"x")
        return is_closed(slow)

    before = served.metrics()
    with contextlib.ExitStack() as stack:
        silent = [connect(stack, served, "") for _ in range(100)]
        slow = connect(stack, served, "GET /metrics HTTP/1.1\r\nFiller: ")
        served.metrics()
        rig.wait_until(trickle, "the slow client's end")
        rig.wait_until(lambda: all(map(is_closed, silent)), "the silent clients' end")
    after = served.metrics()
    assert (
        after.total("dwell_http_refusals_total") >= before.total("dwell_http_refusals_total") + 101
    )
    assert after.recorded > before.recorded
    assert after.total("dwell_losses_total") == 0


def test_only_so_many_profiles_are_taken_at_once(served):
    request = f"GET {PROFILE}600 HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    with contextlib.ExitStack() as stack:
        waiting = [connect(stack, served, request) for _ in range(9)]
        (refused,) = select.select(waiting, [], [], rig.TIMEOUT)[0]
        assert b" 429 " in refused.recv(100)
    assert served.request(f"{PROFILE}1").status == 200


def test_files_that_are_taken_away_are_forgotten(served):
    rig.wait_until(lambda: len(served.files()) >= 5, "files")
    for path in served.files()[-5:-2]:
        path.unlink()
    served.wait_for_files(1)
    assert served.metrics().total("dwell_folder_files") <= len(served.files())


def test_a_flood_is_refused(served):
    request = f"GET / HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"

    def is_refused():
        with contextlib.ExitStack() as stack:
            burst = [connect(stack, served, request) for _ in range(60)]
            return any(b" 429 " in connection.recv(100) for connection in burst)

    rig.wait_until(is_refused, "a refusal")
    rig.wait_until(lambda: served.request("/").status == 404, "the refusals' end")


def test_series_are_capped_and_names_stay_names(tmp_path):
    """Threads with odd names, then too many more, then new processes."""
    odd = ['a"b\\c', "}\n{", "日本語"]
    programs = [tmp_path / f"program{number}" for number in range(8)]
    for program in programs:
        program.symlink_to("/bin/sleep")
    names = str(rig.workload("thread_names"))
    steps = [
        shlex.join([names, *odd]),
        shlex.join([names, *(f"pool{number}" for number in range(20))]),
        "".join(f"{program} 0.2 & " for program in programs) + "wait",
    ]
    options = ("--listen", "127.0.0.1:0", "--no-auth", "--per-thread", "--max-series", 80)
    with (
        rig.background("sh", stdin=subprocess.PIPE) as parent,
        monitoring.monitor(tmp_path / "history", "-p", parent.pid, *options) as monitor,
    ):
        for step in steps:
            print(f"{step}; echo done", file=parent.stdin, flush=True)
            rig.read_line(parent)
            metrics = monitor.fresh_metrics()
        assert monitor.request("/metrics", {}).status == 200
        monitor.stop()

    assert sum(name in (STATES, ACTIVITIES) for name, _ in metrics) <= 80
    assert {'a"b\\c', "}\ufffd{", "日本語"} < metrics.label_values("thread")
    assert metrics.total(STATES, process="thread_names", thread="other") > 0
    assert any(name.startswith("program") for name in metrics.label_values("process"))
    assert metrics.total(STATES, process="other") > 0
    threads = rig.Recording(monitor.folder).json()["threads"]
    ended = sum(each["wall_ns"] for each in threads if each["pid"] != parent.pid) / 1e9
    assert metrics.total(STATES) == approx(metrics.recorded + ended, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (None, "can't read the token file"),
        (b" \n", "is empty"),
        (b"one\ntwo\n", "more than one line"),
        (b"x" * 5000, "too long"),
        ("token".encode("utf-16"), "not plain text"),
    ],
    ids=range(5),
)
def test_a_bad_token_file_is_an_error(tmp_path, family, content, fault):
    token = tmp_path / "token"
    if content:
        token.write_bytes(content)
    options = ("--dir", tmp_path, "--listen", "127.0.0.1:0", "--token-file", token)
    result = rig.dwell("monitor", "-p", family.pid, *options, check=False)
    assert result.returncode == 1
    assert fault in result.stderr


def test_a_port_in_use_is_an_error(tmp_path, family, served):
    options = ("--dir", tmp_path, "--listen", served.address, "--no-auth")
    result = rig.dwell("monitor", "-p", family.pid, *options, check=False)
    assert result.returncode == 1
    assert "Address already in use" in result.stderr
