"""--help, docs/commands.md, the manual page, the completions and the parsers say the same."""

import os
import pty
import re
import select

import pytest

import rig

SHARE = rig.BUILD / "share"
PACKAGE = rig.ROOT / "user/package"
COMMANDS = re.findall(r"^  (\w+)  ", rig.dwell("--help").stdout, re.MULTILINE)


def options_of(command):
    """The long options at the start of a line of its --help."""
    lines = re.findall(r"^ {2,6}(-.*?)(?:  |$)", rig.dwell(command, "--help").stdout, re.MULTILINE)
    return {option for line in lines for option in re.findall(r"(?:^|, )(--[a-z-]+)", line)}


def test_the_reference_is_the_table():
    reference = (rig.ROOT / "docs/commands.md").read_text()
    fresh = rig.dwell("--reference").stdout
    assert f"## Commands\n{fresh}## Values" in reference, "run `make reference`"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_fits_a_terminal_and_each_option_in_it_is_parsed(command):
    assert max(map(len, rig.dwell(command, "--help").stdout.splitlines())) <= 80
    for option in options_of(command):
        # The mistake keeps it from running, and an option that takes a value takes the first.
        said = rig.dwell(command, option, "--nothing", "--nothing", check=False).stderr
        assert re.search("unknown option --nothing| takes ", said), said


def test_the_manual_page_has_every_word_of_the_help():
    environment = os.environ | {"MANWIDTH": "1000", "LC_ALL": "C"}
    shown = rig.run("man", "--warnings", "--local-file", SHARE / "dwell.1", env=environment)
    assert shown.stderr == ""
    assert re.search(r"^OVERHEAD$", shown.stdout, re.MULTILINE)
    parts = re.split(r"^   dwell (\w+)$", shown.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    assert list(sections) == COMMANDS
    for command, section in sections.items():
        words = set(re.findall(r"[^\s()]+", rig.dwell(command, "--help").stdout))
        assert words - set(re.findall(r"[^\s()]+", section)) == {"Usage:"}


SHELLS = {
    "bash": (("bash", "--norc", "-i"), f"source {PACKAGE}/dwell.bash"),
    "zsh": (("zsh", "-f", "-i"), "fpath+=($PWD/zsh); autoload compinit; compinit -u -D"),
}


@pytest.fixture(scope="module", params=SHELLS)
def complete(request, tmp_path_factory):
    """Types `dwell TEXT` and a tab into a real shell, and returns the arguments that result."""
    home = tmp_path_factory.mktemp("home")
    (home / "zsh").mkdir()
    (home / "zsh/_dwell").write_text((PACKAGE / "dwell.zsh").read_text())
    (home / "my run.dwell").touch()
    shell, set_up = SHELLS[request.param]
    ours, theirs = pty.openpty()

    def enter(line):
        os.write(ours, f"{line}\n".encode())
        seen = b""
        while not (found := re.search(rb"<<(.*)>>.*ready>", seen, re.DOTALL)):
            assert select.select([ours], [], [], rig.TIMEOUT)[0], seen
            seen += os.read(ours, 4096)
        return found[1].decode()

    environment = {"HOME": str(home), "TERM": "dumb", "PS1": "ready> "}
    environment["PATH"] = f"{rig.DWELL.parent}:/usr/bin"
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with rig.background(*shell, cwd=home, env=environment, **terminal):
        enter(f"""{set_up}; dwell() {{ echo "<""<$*>"">"; }}; dwell""")
        yield lambda text: enter(f"dwell {text}\t")
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_completes(complete, command):
    assert complete(command[:-1]) == command
    options = options_of(command) | {"--help"}
    for option in options:
        if sum(other.startswith(option[:-1]) for other in options) == 1:
            assert complete(f"{command} {option[:-1]}").rstrip("=") == f"{command} {option}"


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("report --mode of", "report --mode off-cpu"),
        ("report --mode=of", "report --mode=off-cpu"),
        ("report -f spe", "report -f speedscope"),
        ("report --sort off-cpu-", "report --sort off-cpu-total"),
        ("report --sort na", "report --sort name"),
        ("report my", "report my run.dwell"),
        ("report --limit my", "report --limit my"),
        ("diff -f spe", "diff -f spe"),
        ("top --by pro", "top --by process"),
        ("monitor --dir zs", "monitor --dir zsh"),
        ("record -F 9 -- sha256su", "record -F 9 -- sha256sum"),
    ],
)
def test_values_complete(complete, typed, completed):
    assert complete(typed).rstrip("/") == completed
