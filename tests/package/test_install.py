"""`make install`, and the Debian package."""

import os
import re
import shutil
from pathlib import Path

import pytest

import rig


def make(*arguments):
    # By the name that it was built under, or make would not know its files.
    build = rig.BUILD.relative_to(rig.ROOT) if rig.BUILD.is_relative_to(rig.ROOT) else rig.BUILD
    environment = os.environ | {"MAKEFLAGS": ""}
    return rig.run("make", "-C", rig.ROOT, f"BUILD={build}", *arguments, env=environment)


def files_under(folder):
    return {
        str(path.relative_to(folder)): path.stat().st_mode & 0o7777
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_install_and_uninstall(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/dwell")
    prefix = stage / "opt/dwell"
    assert files_under(prefix) == {
        "bin/dwell": 0o755,
        "lib/systemd/system/dwell-monitor.service": 0o644,
        "share/bash-completion/completions/dwell": 0o644,
        "share/man/man1/dwell.1": 0o644,
        "share/zsh/site-functions/_dwell": 0o644,
    }
    unit = (prefix / "lib/systemd/system/dwell-monitor.service").read_text()
    assert "\nExecStart=/opt/dwell/bin/dwell monitor " in unit

    (prefix / "bin/other").touch()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/dwell")
    assert list(files_under(stage)) == ["opt/dwell/bin/other"]


@pytest.fixture(scope="module")
def package():
    make("deb", "MAINTAINER=root <root@localhost>")
    version = rig.dwell("--version").stdout.split()[1]
    return rig.BUILD / f"dwell_{version}_amd64.deb"


def package_names(relations):
    return set(re.findall(r"(?:^|[,|] )([a-z0-9.+-]+)", relations, re.MULTILINE))


def libraries_of_dependencies(package):
    """The shared libraries of the packages that apt would install along with it."""
    seen = set()
    new = package_names(rig.run("dpkg-deb", "--field", package, "Depends").stdout)
    while new:
        seen |= new
        query = ("dpkg-query", "--show", "--showformat", "${Depends}\n${Pre-Depends}\n", *new)
        new = package_names(rig.run(*query, check=False).stdout) - seen
    query = ("dpkg-query", "--show", "--showformat", "${db-fsys:Files}", *seen)
    files = rig.run(*query, check=False).stdout.split()
    return [Path(name) for name in files if re.search(r"/lib(64|/[^/]+)/[^/]+\.so[.\d]*$", name)]


def test_the_package_records_with_only_its_dependencies(package, tmp_path):
    rig.run("dpkg-deb", "--extract", package, tmp_path)
    for name in ("lib", "lib64"):
        (tmp_path / "usr" / name).mkdir(exist_ok=True)
        if not (tmp_path / name).exists():
            (tmp_path / name).symlink_to(f"usr/{name}")
    for library in libraries_of_dependencies(package):
        copy = tmp_path / library.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    shutil.copy(rig.workload("demo"), tmp_path)

    script = """
        mkdir -p proc sys dev tmp
        mount -t proc proc proc
        mount --rbind /sys sys
        mount --rbind /dev dev
        chroot . /usr/bin/dwell record -- /demo
        chroot . /usr/bin/dwell report -o p.collapsed -o p.html -o p.pb.gz
    """
    rig.in_namespace(script, cwd=tmp_path)
    stacks = rig.Stacks.from_collapsed((tmp_path / "p.collapsed").read_text())
    assert stacks.time("serve", "query_database", "wait_for_database", "[sleep]") > 0
    assert stacks.time("serve", "render_page") > 0


def test_the_package_names_each_library_that_is_loaded_later(package):
    sources = "".join(path.read_text() for path in rig.ROOT.glob("user/*/*.c"))
    loaded = {"".join(parts) for parts in re.findall(r'"(lib\w+)\.so\.(\d+)"', sources)}
    assert loaded == package_names(rig.run("dpkg-deb", "--field", package, "Recommends").stdout)
