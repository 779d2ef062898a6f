"""dwell diff."""

import itertools
import json
import random
import re
from xml.etree import ElementTree

import pytest

import browser
import rig
import scenes
from synthetic import CPU, RUNQUEUE, SLEEP, Builder, Native

ROW = re.compile(
    r"  (?P<verdict>significant|noise|load) .* (?P<share>\S+) +(?:-|\S+ \w+)  "
    r"(?P<kind>on-CPU|off-CPU|runqueue) +(?:self|total) +(?P<name>.*)"
)
WORK = {("main", "parse", "copy"): 20, ("main", "render", "copy"): 30, ("main", "log"): 5}
SLOWER = WORK | {("main", "parse", "copy"): 24}
TICK = 0.01


def diff(before, after, *options):
    """The rows of functions, and of paths."""
    text = rig.dwell("diff", before.path, after.path, *options).stdout
    tables = [[row.groupdict() for row in ROW.finditer(part)] for part in text.split("\nPaths")]
    assert all(tables), text
    return tables


def significant(rows):
    return [row["name"] for row in rows if row["verdict"] == "significant"]


def as_json(before, after, *options):
    return json.loads(rig.dwell("diff", before.path, after.path, "-f", "json", *options).stdout)


@pytest.fixture
def made(tmp_path):
    """Makes a recording from seconds on the CPU by stack, and waits of (seconds, stack, state)."""

    def make(work, waits=(), name="app", chance=None):
        builder = Builder(tmp_path / f"{len(list(tmp_path.iterdir()))}.dwell")
        thread = builder.thread(len(name), name, len(name), name)
        ticks = [stack for stack, seconds in work.items() for _ in range(round(seconds / TICK))]
        for stack in chance.choices(ticks, k=len(ticks)) if chance else ticks:
            builder.spend(thread, TICK, stack, CPU)
        for wait in waits:
            builder.spend(thread, *wait)
        return builder.finish()

    return make


def test_the_cause_comes_before_its_callers_and_callees(made):
    functions, paths = diff(made(WORK), made(SLOWER, name="app-v2"))
    first = {"verdict": "significant", "share": "+20.0%", "kind": "on-CPU", "name": "parse"}
    assert functions[0] == first
    assert significant(functions) == ["parse"]
    assert significant(paths) == ["main > parse > copy"]
    assert diff(made(SLOWER), made(WORK))[0][0]["share"] == "-16.7%"
    assert not significant(diff(made(WORK), made(SLOWER), "--threshold", "25")[0])


def test_the_users_own_function_leads_and_its_callers_are_folded(made):
    def run(encode, check):
        """Each layer has a little work of its own, so that no two have the same samples."""
        layers = [("/srv/app.py", line, f"layer{line}") for line in range(1, 9)]
        library = (("/usr/lib/python3.11/json/encoder.py", 1, "dumps"), "c_encode", "fault_[k]")
        work = {("main", *layers[:depth]): 0.3 for depth in range(1, 9)}
        for depth in (1, 2, 3):
            work["main", *layers, scenes.SERVE, *library[:depth]] = encode
            work["main", *layers[:2], ("/srv/log.py", 1, "log"), *library[:depth]] = 0.5
        return made(work | {("main", *layers[:4], scenes.PARSE): check})

    before, after = run(2, 3), run(8, 9)
    rows = [row for row in as_json(before, after)["functions"] if row["significant"]]
    causes = [(row["name"], row["change"]) for row in rows if row["role"] == "cause"]
    assert causes == [("serve (app.py)", 18e9), ("parse (app.py)", 6e9)]
    assert {row["role"] for row in rows if row["name"].startswith("layer")} == {"relay"}
    shown = significant(diff(before, after)[0])
    assert shown[:2] == ["serve (app.py)", "parse (app.py)"] and "layer" not in "".join(shown)


def test_a_helper_that_slows_for_every_caller_is_the_cause(made):
    slower = {stack: 1.5 * time if "copy" in stack else time for stack, time in WORK.items()}
    assert significant(diff(made(WORK), made(slower))[0]) == ["copy"]
    assert (
        significant(diff(made(WORK), made(WORK | {("main", "parse", "copy"): 50}))[0])[0] == "parse"
    )


@pytest.mark.parametrize(
    "library",
    [
        Native("malloc", module="/usr/lib/libc.so.6"),
        Native("deflate", module="/usr/lib/x86_64-linux-gnu/libz.so.1"),
        Native("encoding/json.Marshal", "/opt/go/src/encoding/json/encode.go", 9),
        Native("runtime.mallocgc", "runtime/malloc.go", 9),
    ],
    ids=lambda library: library.name,
)
def test_a_librarys_time_is_its_callers_change(made, library):
    own = Native("encode", module="/opt/app/libapp.so")
    before, after = (made({("main", own): 1, ("main", own, library): n}) for n in (2, 9))
    assert significant(diff(before, after)[0]) == ["main > encode", library.name]


def test_fail_over(made):
    def status(before, after, *options):
        result = rig.dwell("diff", before.path, after.path, *options, check=False)
        assert "Totals" in result.stdout
        assert ("significantly slower" in result.stderr) == (result.returncode == 3)
        return result.returncode

    before, after = made(WORK), made(SLOWER)
    assert [status(before, after, "--fail-over", limit) for limit in (0, 19, 21)] == [3, 3, 0]
    assert [status(before, after, "--fail-over", limit) for limit in (19.9, "20.1%")] == [3, 0]
    assert status(before, after) == status(after, before, "--fail-over", 0) == 0
    assert status(before, after, "--fail-over", 5, "--threshold", 30) == 0
    renamed = {(*stack[:-1], stack[-1].upper()): seconds for stack, seconds in WORK.items()}
    assert status(before, made(renamed), "--fail-over", 0) == 0
    assert status(before, made(WORK | {("main", "added"): 11}), "--fail-over", 19) == 3


def test_a_longer_wait_is_charged_to_the_code_that_waits(made):
    before, after = (made(WORK, [(length, scenes.NAP, SLEEP)] * 10) for length in (0.5, 0.6))
    functions, paths = diff(before, after)
    assert (functions[0]["kind"], functions[0]["share"]) == ("off-CPU", "+20.0%")
    assert (significant(functions), significant(paths)) == (["main > nap"], ["main > nap"])
    assert not significant(diff(before, after, "--mode", "cpu")[0])


def test_sampling_error_is_not_significant_however_many_functions(made):
    chance = random.Random(1)
    work = {("main", f"f{i}"): 0.6 for i in range(60)}
    runs = [made(work, chance=chance) for _ in range(6)]
    for before, after in itertools.pairwise(runs):
        assert [significant(rows) for rows in diff(before, after, "--threshold", "0")] == [[], []]


def test_waits_for_other_threads_are_judged_by_their_spread(made):
    def run(lengths):
        return made({("main", "work"): 5}, [(length, scenes.LOCK, SLEEP) for length in lengths])

    def verdict(before, after):
        return significant(diff(run(before), run(after))[0])

    assert verdict([0.5] * 10, [0.6] * 10) == ["start_thread > take_lock"]
    assert verdict([0.1], [4]) == ["start_thread > take_lock"]
    assert verdict([0.04], [0.4]) == []
    chance = random.Random(2)
    for _ in range(8):
        assert verdict(*([chance.expovariate(10) for _ in range(20)] for _ in range(2))) == []


def test_a_wait_is_its_callers_own_and_not_the_runtimes(made):
    stack = ("main", scenes.SERVE, "acquire", "futex_wait_[k]", "schedule_[k]")
    _, paths = diff(*(made(WORK, [(length, stack, SLEEP)] * 10) for length in (0.5, 0.7)))
    assert significant(paths) == ["main > serve (app.py)"]


def test_load_is_not_blamed_on_the_program(made):
    def run(queued, work):
        waits = [(queued, ("main", "render"), RUNQUEUE), (50 + queued, scenes.LOCK, SLEEP)]
        return made(work, waits)

    assert not significant(diff(run(1, WORK), run(40, WORK))[0])
    assert significant(diff(run(1, WORK), run(40, SLOWER))[0]) == ["parse"]


def test_interrupts_and_preemption_are_not_blamed_on_the_program(made):
    def verdict(*kernel):
        after = WORK | {("main", "log", *(f"{name}_[k]" for name in kernel)): 4}
        return significant(diff(made(WORK), made(after))[0])

    assert not verdict("asm_common_interrupt", "net_rx_action")
    assert not verdict("do_syscall_64", "exit_to_user_mode_loop", "schedule")
    assert "log" in verdict("do_syscall_64", "exit_to_user_mode_loop", "get_signal")
    assert "log" in verdict("asm_exc_page_fault")


def test_normalise(made):
    before, after = made(WORK), made({stack: 2 * seconds for stack, seconds in WORK.items()})
    assert significant(diff(before, after)[0]) == ["copy", "log"]
    assert "--normalise" in rig.dwell("diff", before.path, after.path).stdout
    assert {row["share"] for row in diff(before, after, "--normalise")[0]} <= {"+0.0%", "-0.0%"}


def test_names_match_across_rebuilds_and_edits(made):
    before = made({("main", "sort"): 9, (("/v1/app.py", 3, "f"),): 9, ("main", "old"): 2})
    after = made({("main", "sort"): 9, (("/v2/app.py", 8, "f"),): 9, ("main", "added"): 3})
    functions, _ = diff(before, after, "--by", "thread")
    assert significant(functions) == ["added", "old"]
    shares = {row["name"]: row["share"] for row in functions}
    assert (shares["sort"], shares["f (app.py)"], shares["added"]) == ("+0.0%", "+0.0%", "new")


def test_recursion_counts_once(made):
    before, after = (
        made({("main", *["walk"] * 9, leaf): 5 for leaf in leaves}) for leaves in ("ab", "abc")
    )
    (row,) = (row for row in as_json(before, after)["functions"] if row["name"] == "walk")
    assert (row["before"], row["after"], row["path"]) == (10e9, 15e9, ["main", "walk"])


def test_flame_graphs(made, tmp_path):
    hostile = {("main", f"f{name}"): 1 for name in scenes.HOSTILE}
    before, after = made(WORK | {("gone",): 5} | hostile), made(SLOWER | hostile)
    page, picture = tmp_path / "diff.html", tmp_path / "diff.svg"
    rig.dwell("diff", before.path, after.path, "-o", page, "-o", picture)

    boxes = ElementTree.parse(picture).find("{*}svg")
    fills = {box.find("{*}text").text: box.find("{*}rect").get("fill") for box in boxes}
    with browser.tab() as tab:
        tab.do("open", page)
        expected = {
            "parse": "more",
            "gone": "less",
            "render": "same",
            f"f{scenes.HOSTILE[0]}": "same",
        }
        assert {name: fills[name] for name in expected} == {
            name: tab.theme_colour(colour) for name, colour in expected.items()
        }
        assert tab.colour_at("#flame canvas", tab.in_flame(0.7, 2)) == tab.theme_colour("more")
        tab.drag(tab.in_flame(0.7, 2))
        assert (tab.text("#cursor strong"), tab.times("#cursor")) == ("parse", [20, 24])
        rows = {row["Function"]: row for row in tab.table("#functions")}
        assert (rows["parse"]["Verdict"], rows["parse"]["Change"]) == ("significant", 4)
        assert {stack[1] for stack in hostile} <= set(rows)
        tab.press("2", "Tab", *["Tab"] * 8, "Enter")
        assert (tab.text("#cursor strong"), tab.times("#cursor")) == ("gone", [5, 0])
        tab.do("fill", "#search", "copy")
        assert tab.times("#matched") == [50, 54]
        tab.press("Escape", "o")
        assert tab.table("#functions") == []


def test_every_view_agrees_with_collapsed(tmp_path):
    server, picture = scenes.server(tmp_path / "server.dwell"), tmp_path / "diff.svg"
    for view in scenes.VIEWS:
        rig.dwell("diff", server.path, server.path, "-o", picture, *view)
        root = ElementTree.parse(picture).find("{*}svg")[0]
        assert int(root.get("data-ns")) / 2e9 == pytest.approx(server.stacks(*view).time()), view
        for rows in diff(server, server, *view):
            assert {row["share"] for row in rows} == {"+0.0%"}, view


def test_mistakes(made, tmp_path):
    path = made(WORK).path
    mistakes = (
        ((path,), 2, "two recordings"),
        ((path, path, "-f", "pprof"), 2, "text, json, html or svg"),
        ((path, path, "-o", tmp_path / "d.pprof"), 2, "can't tell the format"),
        ((path, path, "-f", "text", "-o", tmp_path / "d.dwell"), 2, "not a recording"),
        ((path, path, "--threshold", "x"), 2, "0 to 100"),
        ((path, tmp_path / "absent.dwell"), 1, "absent.dwell"),
        ((path, path, "--comm", "nobody"), 1, "app"),
        ((path, path, "-f", "text", "-o", path), 1, "one of the recordings"),
    )
    for arguments, status, words in mistakes:
        result = rig.dwell("diff", *arguments, check=False)
        assert (result.returncode, result.stdout) == (status, "")
        assert words in result.stderr
    assert "Examples:" in rig.dwell("diff", "--help").stdout


def test_recorded_workload(tmp_path):
    def run(*slower):
        return rig.record(tmp_path, "-F", 4999, "--", rig.workload("regression"), *slower)

    before = run()
    assert [significant(rows) for rows in diff(before, run())] == [[], []]
    for planted, kind in (("parse", "on-CPU"), ("poll_backend", "off-CPU")):
        first = diff(before, run(planted))[0][0]
        assert planted in first["name"].split(" > ")
        assert (first["kind"], first["verdict"]) == (kind, "significant")


@pytest.mark.parametrize(("in_before", "noted"), [("/lib/libz.so", True), ("/lib/libm.so", False)])
def test_only_a_module_of_both_runs_is_said_to_be_another_build(tmp_path, in_before, noted):
    def run(name, module):
        builder = Builder(tmp_path / name)
        builder.spend(builder.thread(1, "app", 1, "app"), 1, ["main", Native("f", module=module)])
        builder.db.execute("UPDATE function SET flags = 1, name = '[lib+0x10]' WHERE name = 'f'")
        return builder.finish().path

    text = rig.dwell("diff", run("a.dwell", in_before), run("b.dwell", "/lib/libz.so")).stdout
    assert ("across builds" in text) == noted
