"""Services, containers and pods in real cgroups, with state files as runtimes lay them out."""

import contextlib
import json
import os
from pathlib import Path

import pytest

import monitoring
import rig

DOCKER, CONTAINERD, CRIO, PODMAN, LOGGED, UNKNOWN = (digit * 64 for digit in "abcdef")
POD = "kubepods.slice/kubepods-pod1_2.slice"
TITLES = {
    "system.slice/nginx.service/workers": "nginx.service",
    f"system.slice/docker-{DOCKER}.scope": 'web"1',
    f"{POD}/cri-containerd-{CONTAINERD}.scope": "shop/cart-7d9f/app",
    f"{POD}/crio-{CRIO}.scope": "shop/pay-0/proxy",
    f"machine.slice/libpod-{PODMAN}.scope/container": "db",
    f"kubepods/burstable/pod3/{LOGGED}": "kube-system/dns-x/core-dns",
    f"docker/{UNKNOWN}": "container ffffffffffff",
}
STATE = {
    f"var/lib/docker/containers/{DOCKER}/config.v2.json": {"Config": {}, "Name": '/web"1'},
    f"run/containerd/io.containerd.runtime.v2.task/k8s.io/{CONTAINERD}/config.json": {
        "annotations": {
            "io.kubernetes.cri.sandbox-namespace": "shop",
            "io.kubernetes.cri.sandbox-name": "cart-7d9f",
            "io.kubernetes.cri.container-name": "app",
        }
    },
    f"run/containers/storage/overlay-containers/{CRIO}/userdata/config.json": {
        "annotations": {
            "io.kubernetes.pod.namespace": "shop",
            "io.kubernetes.pod.name": "pay-0",
            "io.kubernetes.container.name": "proxy",
        }
    },
    "var/lib/containers/storage/overlay-containers/containers.json": [
        7,
        {"id": "0" * 64, "names": ["other"]},
        {"id": PODMAN, "names": ["db"]},
    ],
    f"var/log/containers/dns-x_kube-system_core-dns-{LOGGED}.log": "",
    f"var/lib/docker/containers/{UNKNOWN}/config.v2.json": {"Name": 5, "Config": []},
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The top of the cgroups, each with a sleeper, and a prefix that shows dwell the state."""
    state = tmp_path_factory.mktemp("state")
    for name, content in STATE.items():
        (state / name).parent.mkdir(parents=True, exist_ok=True)
        (state / name).write_text(json.dumps(content))
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    top = Path(next(row[1] for row in mounts if row[2] == "cgroup2")) / f"dwell-pods-{os.getpid()}"
    script = f'for d in run var/lib var/log; do mount -n --bind {state}/$d /$d; done; exec "$@"'
    with contextlib.ExitStack() as stack:
        stack.callback(rig.run, "find", top, "-depth", "-type", "d", "-delete")
        for path in TITLES:
            (top / path).mkdir(parents=True)
            sleeper = stack.enter_context(rig.background("sleep", "inf"))
            (top / path / "cgroup.procs").write_text(str(sleeper.pid))
        yield top, ("unshare", "--mount", "sh", "-ec", script, "-")


@pytest.fixture(scope="module")
def recording(host, tmp_path_factory):
    top, prefix = host
    path = tmp_path_factory.mktemp("pods") / "pods.dwell"
    rig.run(*prefix, rig.DWELL, "record", "--cgroup", top, "-d", 0.3, "-o", path)
    return rig.Recording(path)


def test_each_has_its_operators_name(host, recording):
    found = {each["cgroup"]: each["cgroup_title"] for each in recording.json()["processes"]}
    assert {path.split(f"{host[0].name}/")[1]: title for path, title in found.items()} == TITLES
    roots = {stack[:2] for stack in recording.stacks("--by", "cgroup")}
    assert roots == {(title, "sleep") for title in TITLES.values()}


def test_a_view_matches_the_name_or_the_path(recording):
    def kept(pattern):
        return {stack[0] for stack in recording.stacks("--by", "cgroup", "--cgroup", pattern)}

    assert kept("^shop/") == {"shop/cart-7d9f/app", "shop/pay-0/proxy"}
    assert kept("system.slice") == {"nginx.service", 'web"1'}
    assert "cgroup shop/pay-0/proxy" in recording.report("--cgroup", "pay")
    result = rig.dwell("report", recording.path, "--cgroup", "redis", check=False)
    assert result.returncode == 1 and "in nginx.service" in result.stderr


def test_pprof_has_them_as_labels(recording):
    tags = rig.run("go", "tool", "pprof", "-tags", recording.export(".pb.gz")).stdout
    section = tags.split("cgroup_title:")[1].split("\n\n")[0]
    assert {line.split("): ")[1] for line in section.splitlines()[1:]} == set(TITLES.values())


def test_metrics_have_them_on_request(host, tmp_path):
    top, prefix = host
    options = ("--cgroup", top, "--per-cgroup", *monitoring.listening(tmp_path))
    with monitoring.monitor(tmp_path / "history", *options, prefix=prefix) as monitor:
        assert monitor.fresh_metrics().label_values("cgroup_title") == {*TITLES.values(), "other"}
