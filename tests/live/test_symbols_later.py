"""Names given to a stripped program's recording afterwards. Addresses come from binutils."""

import functools
import http.server
import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

import rig
import symbols_rig as sym
from steering import AS_NOBODY
from test_symbols_servers import environment


@dataclass
class Stripped:
    recording: rig.Recording
    debug_file: Path
    build_id: str
    unnamed: str

    def assert_named(self, stacks):
        assert stacks.time("outer", "hot") == self.recording.stacks().time(self.unnamed) > 0


@pytest.fixture(scope="module")
def stripped():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        program = sym.build_c(folder / "program", "-g")
        unnamed = f"[program+{sym.functions(program)['hot'].start:#x}]"
        build_id = rig.run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]
        debug_file = folder / "kept/release 7/x86/any name"
        sym.split_debug(program, debug_file)
        path = folder / "stripped.dwell"
        rig.dwell("record", "-F", 999, "-o", path, "--", program, 0.3)
        path.chmod(0o444)
        # The stripped program has the same build-id, and another build has the same names.
        program.rename(folder / "kept/program")
        sym.build_c(folder / "other", "-g", "-O1")
        yield Stripped(rig.Recording(path), debug_file, build_id, unnamed)


def test_a_folder_names_functions_without_root(stripped):
    folder, before = stripped.recording.path.parent, stripped.recording.path.read_bytes()
    dwell = shutil.copy(rig.DWELL, folder)
    command = (dwell, "report", stripped.recording.path, "--symbols", folder, "-f", "collapsed")
    result = rig.run(*AS_NOBODY, *command)
    stripped.assert_named(rig.Stacks.from_collapsed(result.stdout))
    assert "symbols" not in result.stderr
    assert stripped.recording.path.read_bytes() == before


def test_the_names_can_be_kept_and_compared(stripped, tmp_path):
    named, path = rig.Recording(tmp_path / "named.dwell"), stripped.recording.path
    stripped.recording.report("--symbols", stripped.debug_file, "-o", named.path)
    stripped.assert_named(named.stacks())
    assert named.json()["threads"] == stripped.recording.json()["threads"]
    assert named.query("SELECT file FROM function WHERE name = 'hot'") == [
        (str(sym.SOURCES / "program.c"),)
    ]
    text = rig.dwell("diff", path, path, "--symbols", stripped.debug_file).stdout
    assert "outer > hot" in text and "[program" not in text


def test_another_build_names_nothing(stripped):
    path = stripped.recording.path
    result = rig.dwell("report", path, "--symbols", path.parent / "other", "-f", "collapsed")
    assert rig.Stacks.from_collapsed(result.stdout) == stripped.recording.stacks()
    assert "--symbols named nothing" in result.stderr


@pytest.mark.parametrize("honest", [True, False])
def test_a_server_names_functions_of_the_right_build(stripped, tmp_path, honest):
    served = tmp_path / f"buildid/{stripped.build_id}/debuginfo"
    served.parent.mkdir(parents=True)
    shutil.copy(stripped.debug_file if honest else stripped.recording.path.parent / "other", served)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = environment(tmp_path, server.server_port)
        text = rig.dwell("report", stripped.recording.path, "-f", "collapsed", env=env).stdout
        server.shutdown()
    if honest:
        stripped.assert_named(rig.Stacks.from_collapsed(text))
    else:
        assert rig.Stacks.from_collapsed(text) == stripped.recording.stacks()


def test_mistakes(stripped, tmp_path):
    path = stripped.recording.path
    for arguments, words in (
        ((path, "--symbols", tmp_path / "absent"), "absent: No such file"),
        ((path, "-o", path), "it is the recording"),
        ((path, path, "-o", tmp_path / "both.dwell"), "just one file"),
    ):
        result = rig.dwell("report", *arguments, check=False)
        assert result.returncode and words in result.stderr
