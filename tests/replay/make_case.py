"""Usage: make_case.py OUTPUT COMMAND...

Saves a small replay case of a program that knows its own stack. The program prints that stack as
the case is to expect it, then "ready" and its thread's id, and then reads its standard input.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "live"))

import rig


def save(folder: Path, command: list[str]) -> Path:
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
    case.write_text("".join(truth) + case.read_text())
    return case


def main(output: str, *command: str) -> None:
    replay = rig.BUILD / "replay/replay"
    with tempfile.TemporaryDirectory() as folder:
        case = save(Path(folder), list(command))
        whole = rig.run(replay, case, check=False)
        if whole.returncode:
            truth = [line for line in case.read_text().split("\n") if line.startswith("expect ")]
            sys.exit("\n".join([*truth, "but dwell finds:", whole.stdout, whole.stderr]))
        Path(output).write_text(rig.run(replay, "--shrink", case, timeout=3600).stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
