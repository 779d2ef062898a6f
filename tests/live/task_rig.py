"""Task time, against the clocks of a workload's places of waiting."""

import math
import re

import rig

REASONS = {"timer": "timer", "queue": "channel", "channel": "channel", "lock": "lock"}
REASONS |= {"network": "network", "group": "task"}


def function(name: str) -> "re.Pattern[str]":
    return re.compile(rf"^(main\.)?{name}( \(|$)")


def assert_sites(recording: rig.Recording, clocks: dict[str, float], steady: bool = False) -> None:
    """Each site is within 5%, or five standard errors of its count of readings.

    If tasks are few and `steady`, every census reads them all, and the count is binomial. Otherwise
    how many it finds is chance too: the count is Poisson, and readings of unequal weights are worth
    fewer, by Kish's formula.
    """
    stacks = recording.stacks("--tasks")
    [(readings, weight, squares)] = recording.query(
        "SELECT sum(reads), total(weight_ns), total(1.0 * weight_ns * weight_ns / reads)"
        " FROM census"
    )
    worth = weight**2 / squares
    sites = {name: seconds for name, seconds in clocks.items() if name.startswith("on") and seconds}
    checked = 0
    for name, true in sites.items():
        spread = abs(stacks.time() - true) / readings if steady else stacks.time() / worth
        bound = max(0.05 * true, 5 * math.sqrt(true * spread))
        if bound > true / 2:
            continue
        site = stacks.under(function(name))
        print(f"{name}: {site.time():.3f} s of {true:.3f} s, within {bound / true:.1%}")
        assert abs(site.time() - true) <= bound, name
        reason = REASONS[name[2:].strip("_").lower()]
        # Go's allocator may park a goroutine for the collector, wherever it is.
        own = rig.Stacks({stack: site[stack] for stack in site if "runtime.mallocgc" not in stack})
        assert own.time("[suspended]", f"[{reason}]") >= 0.95 * own.time("[suspended]") > 0
        checked += 1
    assert checked >= 2
    assert recording.json("--tasks")["losses"].get("tasks", 0) <= readings / 100
