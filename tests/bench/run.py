"""run.py [ROW]...: measures dwell beside its peers, for docs/performance.md."""

import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import causes
import footprint
import hosts
import interpreters
import jvms
import nodes
import overhead
import pythons
import tasks
import turnaround

VERDICTS = {True: "yes", False: "**no**", None: "within noise"}
BENCHES = {
    bench.__name__: bench
    for bench in (
        overhead.switch,
        overhead.redis,
        overhead.loop,
        tasks.many_tasks,
        pythons.threads,
        pythons.own_cpu,
        jvms.java,
        jvms.java_unloading,
        nodes.node,
        nodes.node_unloading,
        interpreters.ruby,
        interpreters.php,
        interpreters.ruby_php_unloading,
        footprint.system,
        footprint.storm,
        footprint.sample,
        hosts.mixed,
        hosts.large,
        turnaround.stop,
        turnaround.start,
        turnaround.export,
        turnaround.window,
        turnaround.growth,
        causes.explain,
        causes.size,
    )
}


def main(names):
    if not set(names) <= set(BENCHES):
        sys.exit(f"The rows are: {' '.join(BENCHES)}")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    print(f"{os.cpu_count()} CPUs, {model}, Linux {platform.release()}")
    print("Medians ± half their 95% interval\n")
    print("| Work | dwell | Peers | Target | Met |\n|---|---|---|---|---|", flush=True)
    for name in names or BENCHES:
        with tempfile.TemporaryDirectory() as folder:
            for row in BENCHES[name](Path(folder)):
                cells = (row.work, row.ours, row.peers, row.target, VERDICTS[row.met])
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
