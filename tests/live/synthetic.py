"""Makes recordings with known contents, from the schema in docs/recording.md."""

import re
import sqlite3
from dataclasses import dataclass

import rig

CPU, RUNQUEUE, SLEEP, UNINTERRUPTIBLE = range(4)
NATIVE, KERNEL, PYTHON, MARKER = range(4)
SCHEMA, *QUERIES = re.findall(
    r"```sql\n(.*?)```", (rig.ROOT / "docs/recording.md").read_text(), re.DOTALL
)


@dataclass(frozen=True)
class Native:
    """A native frame that has more than a name."""

    name: str
    file: str = ""
    first_line: int = 0
    signature: str = ""
    unit: str = ""
    module: str = "/bin/app"


def function_row(frame):
    """A frame is "name", "name_[k]", "[marker]", "<marker>" or Python's (file, line, name)."""
    if isinstance(frame, tuple):
        return (PYTHON, 0, 0, frame[1], frame[2], frame[0])
    if frame.endswith("_[k]"):
        return (KERNEL, 0, 0, 0, frame[:-4], "")
    return (MARKER, 0, 0, 0, frame, "") if frame[0] in "[<" else (NATIVE, 0, 1, 0, frame, "")


class Builder:
    """Each thread's samples are laid end to end, and its ledger agrees with them."""

    def __init__(self, path):
        self.path = path
        self.db = sqlite3.connect(path)
        self.db.executescript(
            f"PRAGMA synchronous = OFF; PRAGMA application_id = {0x6477656C};"
            f"PRAGMA user_version = 1; {SCHEMA}"
        )
        self.ids = {}
        self.ends = {}
        self.intern("module", "/bin/app", "", "")

    def insert(self, table, *row):
        """Columns after those given are left empty."""
        names = [column[1] for column in self.db.execute(f"PRAGMA table_info({table})")]
        columns, marks = ",".join(names[: len(row)]), ",".join("?" * len(row))
        return self.db.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", row).lastrowid

    def intern(self, table, *row):
        if (table, row) not in self.ids:
            self.ids[table, row] = self.insert(table, None, *row)
        return self.ids[table, row]

    def thread(self, pid, process, tid, name, cgroup="/"):
        return self.intern("thread", self.intern("process", pid, process, "", cgroup), tid, name)

    def function(self, frame):
        if not isinstance(frame, Native):
            return self.intern("function", *function_row(frame))
        module = self.intern("module", frame.module, "", "")
        texts = (frame.name, frame.file, frame.signature, frame.unit)
        return self.intern("function", NATIVE, 0, module, frame.first_line, *texts)

    def stack(self, frames):
        stack = 0
        for frame in frames:
            stack = self.intern("stack", stack, self.function(frame), 0)
        return stack

    def spend(self, thread, seconds, frames, state=CPU):
        start, ns = self.ends.get(thread, 0), round(seconds * 1e9)
        self.insert("sample", thread, state, start, ns, state != CPU, self.stack(frames), 0, 0)
        self.insert("ledger", thread, start, *(ns * (state == each) for each in range(4)), 1)
        self.ends[thread] = start + ns

    def finish(self, **meta):
        facts = {"duration_ns": max(self.ends.values()), "frequency_hz": 99, "finished": 1}
        for key, value in (facts | meta).items():
            self.insert("meta", key, value)
        self.db.commit()
        self.db.close()
        return rig.Recording(self.path)
