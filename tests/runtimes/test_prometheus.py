"""A real Prometheus scrapes dwell monitor."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

import monitoring
import rig


@pytest.fixture(scope="module")
def programs():
    return Path(rig.run(rig.TESTS / "setup/unpack.sh", "prometheus").stdout.strip()) / "usr/bin"


@pytest.fixture(scope="module")
def target():
    with rig.background(rig.workload("spinner_and_sleeper"), 'a"b\\c', "}\n{") as process:
        rig.read_line(process)
        yield process.pid


@pytest.fixture(scope="module")
def monitor(tmp_path_factory, target):
    folder = tmp_path_factory.mktemp("monitor")
    options = ("-p", target, "--rotate", "3s", "--per-thread", "--activity", "napping=^nap$")
    with monitoring.monitor(folder / "history", *options, *monitoring.listening(folder)) as running:
        yield running


@contextlib.contextmanager
def prometheus(programs, folder, monitor):
    """Yields a function that gives the values of a query."""
    job = {
        "job_name": "dwell",
        "scrape_interval": "200ms",
        "authorization": {"credentials_file": str(monitoring.token_file(folder))},
        "static_configs": [{"targets": [monitor.address]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    log = folder / "log"
    command = (
        programs / "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        "--web.listen-address=127.0.0.1:0",
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(text):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': text})}"
        with direct.open(url, timeout=rig.TIMEOUT) as response:
            return [float(each["value"][1]) for each in json.load(response)["data"]["result"]]

    with log.open("w") as output, rig.background(*command, stdout=output, stderr=subprocess.STDOUT):
        rig.wait_until(lambda: "ready to receive web requests" in log.read_text(), "Prometheus")
        address = re.search(r'"Listening on" address=(\S+)', log.read_text())[1]
        yield query


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in tasks) / 1e9


def test_promtool_accepts_the_metrics(programs, monitor):
    monitor.fresh_metrics()
    text = monitor.request("/metrics").body.decode()
    assert 'activity="napping"' in text
    result = rig.run(programs / "promtool", "check", "metrics", input=text)
    assert result.stdout + result.stderr == ""


def test_rate_gives_the_cpu_share(programs, tmp_path, monitor, target):
    """The target runs only in the middle of the window, so the counters' lag doesn't matter."""

    def wait_for_scrape():
        recorded = monitor.fresh_metrics().recorded
        scraped = f"dwell_recorded_seconds_total >= {recorded}"
        rig.wait_until(lambda: time.sleep(0.1) or query(scraped), "a scrape")

    os.kill(target, signal.SIGSTOP)
    with prometheus(programs, tmp_path, monitor) as query:
        wait_for_scrape()
        start, used, stolen = time.monotonic(), cpu_seconds(target), rig.stolen_clock()
        time.sleep(1)
        os.kill(target, signal.SIGCONT)
        rig.wait_until(lambda: cpu_seconds(target) > used + 1, "a second of CPU time")
        os.kill(target, signal.SIGSTOP)
        wait_for_scrape()

        window = time.monotonic() - start
        cpu = 'dwell_state_seconds_total{process="spinner_and_sle",state="cpu"}'
        [share] = query(f"sum(rate({cpu}[{window * 1000:.0f}ms]))")
        true = cpu_seconds(target) - used
        assert 0.9 * true <= share * window <= 1.1 * (true + stolen())
        assert query("sum(resets(dwell_state_seconds_total[5m]))") == [0]
