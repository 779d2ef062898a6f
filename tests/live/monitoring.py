"""Runs `dwell monitor`, and talks to it as a scraper would."""

import contextlib
import http.client
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import rig

TOKEN = "5f1c0b7e-a-token-for-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}

LABEL = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'
SERIES = re.compile(rf"(?P<name>\w+)(?P<labels>\{{{LABEL}(?:,{LABEL})*\}})? (?P<value>[0-9.e+-]+)")


class Metrics(dict):
    """Values by (metric, labels), where labels is a frozenset of pairs."""

    @classmethod
    def parse(cls, text):
        metrics = cls()
        for line in text.split("\n")[:-1]:
            if line.startswith("# "):
                continue
            series = SERIES.fullmatch(line)
            assert series, f"not a series: {line!r}"
            pairs = re.findall(LABEL, series["labels"] or "")
            labels = frozenset((name, re.sub(r"\\(.)", r"\1", value)) for name, value in pairs)
            assert (series["name"], labels) not in metrics, f"twice: {line!r}"
            metrics[series["name"], labels] = float(series["value"])
        return metrics

    def total(self, metric, **labels):
        wanted = set(labels.items())
        return sum(value for (name, has), value in self.items() if name == metric and wanted <= has)

    @property
    def recorded(self):
        return self.total("dwell_recorded_seconds_total")

    def label_values(self, label):
        return {value for _, labels in self for name, value in labels if name == label}

    def fallen_since(self, earlier):
        """The counters that have gone down, or away."""
        counters = (key for key in earlier if key[0].endswith("_total"))
        return [key for key in counters if self.get(key, -1) < earlier[key]]


@dataclass
class Monitor:
    process: subprocess.Popen
    folder: Path
    port: int
    said: str  # while starting

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def files(self):
        return sorted(self.folder.glob("2*Z-*.dwell"))

    def wait_for_files(self, count):
        """Returns once it has made this many more."""
        before, seen = set(self.files()), set()
        rig.wait_until(lambda: seen.update(self.files()) or len(seen - before) >= count, "files")

    def request(self, path, headers=BEARER, method="GET", body=None):
        """The response, with its `body` read."""
        connection = http.client.HTTPConnection(self.address, timeout=rig.TIMEOUT)
        with contextlib.closing(connection):
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
        return response

    def metrics(self):
        response = self.request("/metrics")
        assert response.status == 200, response.body
        return Metrics.parse(response.body.decode())

    def metrics_when(self, condition):
        """Scrapes until the condition holds. No counter may go down meanwhile."""
        scrapes = [Metrics()]

        def holds():
            time.sleep(0.1)
            scrapes.append(self.metrics())
            assert not scrapes[-1].fallen_since(scrapes[-2])
            return condition(scrapes[-1])

        rig.wait_until(holds, "the metrics")
        return scrapes[-1]

    def fresh_metrics(self):
        """Metrics that cover all time up to the call, as a profile waits for its commit."""
        assert self.request("/debug/pprof/profile?seconds=1").status == 200
        return self.metrics()

    def stop(self):
        """Stops it as a service manager would, and returns what else it printed."""
        self.process.send_signal(signal.SIGTERM)
        output = self.process.communicate(timeout=rig.TIMEOUT)[0]
        assert self.process.returncode == 0, output
        return output


def token_file(folder):
    path = folder / "token"
    path.touch(mode=0o600)
    path.write_text(f"{TOKEN}\n")
    return path


def listening(folder):
    """The options for serving on a free port of loopback."""
    return ("--listen", "127.0.0.1:0", "--token-file", token_file(folder))


@contextlib.contextmanager
def monitor(folder, *arguments, prefix=()):
    """A monitor, once it has begun to record and to listen."""
    command = (*prefix, rig.DWELL, "monitor", "--dir", folder, *arguments)
    with rig.background(*command, stderr=subprocess.STDOUT) as process:
        last = "dwell: listening" if "--listen" in arguments else "dwell: recording "
        said = ""
        while not (line := rig.read_line(process)).startswith(last):
            assert line.startswith(("dwell: recording", "dwell: deleted", "dwell: warning")), line
            said += line + "\n"
        port = int(line.rpartition(":")[2]) if "listen" in last else 0
        try:
            yield Monitor(process, folder, port, said)
        except ConnectionError as error:
            process.kill()
            raise AssertionError(f"{process.wait()}: {process.stdout.read()}") from error
