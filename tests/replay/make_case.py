"""Usage: make_case.py OUTPUT COMMAND...

Saves a small replay case of a program that knows its own stack. The program prints that stack as
the case is to expect it, then "ready" and its thread's id, and then reads its standard input.

With GUEST_SYSTEM, the program is for arm64. It runs in a guest with that system, and the case is
cut down under qemu-user, which is quicker. SYSROOT then has dwell's libraries.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "live"))

import rig


def save(folder: Path, command: list[str]) -> None:
    with rig.background(*command, stdin=subprocess.PIPE) as process:
        truth = []
        while not (line := rig.read_line(process)).startswith("ready "):
            truth.append(f"expect {line}\n")
        tid = line.split()[1]
        rig.wait_until(lambda: rig.process_state(tid) == "S")
        record = ("record", "-q", "-p", process.pid, "-d", "200ms", "-o", folder / "profile.dwell")
        environment = {**os.environ, "DWELL_CASES": str(folder), "DWELL_CASE_TID": tid}
        rig.run(rig.BUILD / "replay/dwell", *record, env=environment)
    case = max(folder.glob(f"{tid}-*.case"))
    (folder / "whole.case").write_text("".join(truth) + case.read_text())


def save_in_guest(folder: Path, command: list[str]) -> None:
    """A recording can't be written to a shared folder, so the files are moved there afterwards."""
    sysroot = os.environ["SYSROOT"]
    libraries = f"LD_LIBRARY_PATH={sysroot}/usr/lib/aarch64-linux-gnu"
    words = ("env", libraries, f"DWELL_BUILD={rig.BUILD}", "python3", "-B", __file__, "--save")
    script = (
        f"{shlex.join([*words, '/run', *command])} && cp /run/whole.case /run/binary-* {folder}"
    )
    shared = f"{sysroot}:{rig.BUILD}:{os.environ.get('GUEST_SHARE', '')}"
    environment = {**os.environ, "GUEST_SHARE": shared, "GUEST_OUTPUT": str(folder)}
    rig.run(rig.TESTS / "guest/boot.sh", "6.1-arm64", script, env=environment, timeout=3600)


def main(output: str, *command: str) -> None:
    is_emulated = "GUEST_SYSTEM" in os.environ
    emulator = (rig.TESTS / "portable/emulate.sh", os.environ["SYSROOT"]) if is_emulated else ()
    replay = (*emulator, rig.BUILD / "replay/replay")
    with tempfile.TemporaryDirectory() as folder:
        (save_in_guest if is_emulated else save)(Path(folder), list(command))
        case = Path(folder) / "whole.case"
        whole = rig.run(*replay, case, check=False)
        if whole.returncode:
            truth = [line for line in case.read_text().split("\n") if line.startswith("expect ")]
            sys.exit("\n".join([*truth, "but dwell finds:", whole.stdout, whole.stderr]))
        how = "--roughly" if is_emulated else "--shrink"
        Path(output).write_text(rig.run(*replay, how, case, timeout=3600).stdout)


if __name__ == "__main__":
    if sys.argv[1] == "--save":
        save(Path(sys.argv[2]), sys.argv[3:])
    else:
        main(*sys.argv[1:])
