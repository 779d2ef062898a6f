"""Copies of the machine's own Node, which is one static binary."""

import shutil
import struct
from pathlib import Path

import rig

VERSION = "_ZN2v88internal7Version6"


def copy_of_node(folder: Path) -> Path:
    return Path(shutil.copy(shutil.which("node"), folder / "node"))


def future_node(folder: Path) -> Path:
    """One whose V8 dwell doesn't know: its minor version's symbol leads to its build number."""
    node = copy_of_node(folder)
    symbols = rig.run("nm", "-D", node).stdout
    minor, build = (
        struct.pack("<QQ", int(symbols.partition(f" D {VERSION}{name}_E")[0][-16:], 16), 4)
        for name in ("minor", "build")
    )
    with node.open("r+b") as file:
        file.seek(file.read(16 << 20).index(minor))
        file.write(build)
    return node
