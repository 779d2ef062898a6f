"""Task time, against the clocks of a workload's places of waiting."""

import math
import re

import rig

REASONS = {"timer": "timer", "queue": "channel", "channel": "channel", "lock": "lock"}
REASONS |= {"network": "network", "group": "task"}


def function(name: str) -> "re.Pattern[str]":
    return re.compile(rf"^(main\.)?{name}( \(|$)")


def assert_sites(recording: rig.Recording, clocks: dict[str, float]) -> None:
    """Each site is within 5%, or five standard errors of a share of so many readings."""
    stacks = recording.stacks("--tasks")
    [(readings,)] = recording.query("SELECT sum(reads) FROM census")
    sites = {name: seconds for name, seconds in clocks.items() if name.startswith("on") and seconds}
    checked = 0
    for name, true in sites.items():
        bound = max(0.05 * true, 5 * math.sqrt(true * abs(stacks.time() - true) / readings))
        if bound > true / 2:
            continue
        site = stacks.under(function(name))
        print(f"{name}: {site.time():.3f} s of {true:.3f} s, within {bound / true:.1%}")
        assert abs(site.time() - true) <= bound, name
        reason = REASONS[name[2:].strip("_").lower()]
        assert site.time("[suspended]", f"[{reason}]") >= 0.95 * site.time("[suspended]") > 0
        checked += 1
    assert checked >= 2
    assert recording.json("--tasks")["losses"].get("tasks", 0) <= readings / 100
