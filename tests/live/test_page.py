"""The HTML report and the SVG flame graph, in Chromium."""

import pytest
from pytest import approx

import browser
import rig
import scenes
from page_parts import cursor, functions, selected_range, totals
from synthetic import CPU, RUNQUEUE, SLEEP, Builder


@pytest.fixture(scope="module")
def tab():
    with browser.tab() as opened:
        yield opened


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return scenes.server(tmp_path_factory.mktemp("page") / "server.dwell")


@pytest.fixture
def page(tab, server):
    tab.do("open", server.export(".html"))
    return tab


def test_mode_switch(page):
    assert totals(page) == [2.75, 0.25, 2, 7]
    page.do("click", "#mode label:nth-child(2)")
    assert totals(page) == [2.75]
    assert cursor(page) == ("all", 2.75)
    assert "nap" not in functions(page)
    page.press("o")
    assert totals(page) == [0.25, 2, 7]
    assert cursor(page) == ("all", 9.25)


def test_colours_show_states_in_both_themes(page):
    seen = set()
    for _ in range(2):
        places = {
            "sleep": ("#flame canvas", page.in_flame(0.9, 3)),
            "uninterruptible": ("#flame canvas", page.in_flame(0.42, 3)),
            "cpu": ("#timeline canvas", page.in_timeline(0.1, lane=0)),
            "runqueue": ("#timeline canvas", page.in_timeline(0.28, lane=1)),
        }
        for state, place in places.items():
            assert page.colour_at(*place) == page.theme_colour(state)
            seen.add(page.theme_colour(state))
        page.press("d")
    assert len(seen) == 8


def test_zoom_by_mouse_survives_filters(page):
    page.drag(page.in_flame(0.2, 3))
    assert cursor(page) == ("serve (/srv/app.py:10)", 1.5)
    page.drag(page.in_flame(0.9, 4))
    assert cursor(page) == ("<GC>", 0.5)
    page.press("o", "w")
    page.drag(page.in_flame(0.01, 4))
    assert cursor(page) == ("<GC>", 0.5)
    page.do("click", "#unzoom")
    assert cursor(page) == ("all", 12)


def test_flame_graph_by_keyboard(page):
    page.press("g", "ArrowDown", "ArrowDown", "ArrowRight")
    assert cursor(page) == ("start_thread", 4)
    page.press("Enter", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight")
    assert cursor(page) == ("hash", 0.75), "the zoom holds the cursor in"
    page.press("Escape", "End")
    assert cursor(page) == ("[sleep]", 2)


def test_inverted(page):
    page.press("c", "i", "g", "ArrowDown")
    assert cursor(page) == ("memcpy", 1.75)
    page.press("ArrowDown")
    assert cursor(page) == ("parse (/srv/app.py:20)", 1)
    page.press("ArrowRight")
    assert cursor(page) == ("hash", 0.75)
    page.press("w", "k", "Home", "ArrowDown")
    assert cursor(page) == ("nap", 6)


def test_search_counts_a_stack_once(page):
    for query, seconds in {
        "WALK": 0.5,
        "memcpy": 1.75,
        "/^(serve|parse) /": 1.5,
        "[sleep]": 7,
    }.items():
        page.do("fill", "#search", query)
        assert page.times("#matched") == [seconds], query
    page.do("fill", "#search", "/(/")
    assert page.times("#matched") == []
    page.do("fill", "#search", "memcpy")
    assert list(functions(page)) == ["memcpy"]
    page.press("Enter", "n")
    assert cursor(page) == ("memcpy", 0.75)


def test_dragged_range_agrees_with_from_and_to(page, server):
    page.drag(page.in_timeline(0.8), page.in_timeline(0.5), page.in_timeline(0.126))
    start, end = selected_range(page)
    assert (start, end) == approx((0.504, 3.2), abs=0.004)
    stacks = server.stacks("--from", start, "--to", end)
    assert sum(totals(page)) == approx(stacks.time(), abs=1e-5)
    for name in ("memcpy", "take_lock", "load", "nap", "walk"):
        assert functions(page)[name]["Total"] == approx(stacks.time(name), abs=1e-5)
    page.press("x")
    assert sum(totals(page)) == 12


def test_range_and_threads_by_keyboard(page):
    page.press("t", *"]" * 5, *"{" * 10)
    assert selected_range(page) == [1, 2]
    assert totals(page) == [0.75, 0.25, 0, 2]
    page.press("ArrowDown", " ")
    assert totals(page) == [0.75, 0.25, 0, 0]
    page.press("Enter")
    colour = page.colour_at("#timeline canvas", page.in_timeline(0.2, lane=1))
    assert colour == page.theme_colour("runqueue")
    page.press("Escape")
    assert sum(totals(page)) == 12


def test_picking_threads(page):
    page.drag(page.in_timeline(-0.1, lane=1))
    assert totals(page) == [0.75, 0.25, 2, 1]
    page.press("b")
    assert totals(page) == [2.75, 0.25, 2, 3]


def test_functions_callers_and_callees(page):
    rows = functions(page)
    assert (rows["walk"]["CPU self"], rows["walk"]["CPU total"]) == (0.5, 0.5)
    assert (rows["main"]["Self"], rows["main"]["CPU total"], rows["main"]["Off total"]) == (0, 2, 6)
    page.do("click", "#functions th:nth-child(3) button")
    assert next(iter(functions(page))) == "memcpy"
    page.press(*["Tab"] * 5, "Enter")
    callers = functions(page, "#callers", "Callers")
    assert {name: row["Total"] for name, row in callers.items()} == {
        "parse (/srv/app.py:20)": 1,
        "hash": 0.75,
    }
    page.do("click", "#callers tbody tr:nth-child(2)")
    assert functions(page, "#callees", "Callees")["memcpy"]["CPU"] == 0.75


def test_threads_waits_activities_and_quality(tab, server):
    view = ("--activity", "copying=^memcpy$")
    tab.do("open", server.export(".html", *view))
    tab.press("2")
    worker = functions(tab, "#threads", "Thread")["server (100) / worker (101)"]
    assert (worker["On CPU"], worker["Uninterruptible"]) == (0.75, 2)
    tab.press("3")
    waits = {row["Blocked on"]: row["Time"] for row in tab.table("#waits")}
    assert waits == {"timer": 6, "disk": 2, "lock": 1}
    tab.press("4")
    activities = {row["Activity"]: row["Time"] for row in tab.table("#activities")}
    assert activities["copying"] == 1.75
    expected = server.json(*view)["activities"]
    assert activities == {name: ns / 1e9 for name, ns in expected.items() if ns}
    assert [row["copying"] for row in tab.table("#activities-by-thread")] == [1, 0.75]
    tab.press("5")
    assert "complete stacks" in tab.text("#remarks")


def test_choosing_a_kind_of_wait_or_activity_keeps_only_it(tab, server):
    tab.do("open", server.export(".html", "--activity", "copying=^memcpy$"))
    tab.press("3")
    tab.do("click", "#waits td[title=disk]")
    assert totals(tab) == [0, 0, 2, 0]
    assert "only disk" in tab.text("#selection")
    tab.press("4")
    tab.do("click", "#activities td[title=copying]")
    assert totals(tab) == [1.75, 0, 0, 0]
    tab.press("x")
    assert sum(totals(tab)) == 12


def test_a_wait_leads_to_its_place_and_names_its_waker(tab, server):
    tab.do("open", server.export(".html", "--wakers"))
    tab.press("3")
    rows = {row["On"]: row for row in tab.table("#wait-places")}
    assert (rows["timer"]["Time"], rows["timer"]["Longest"]) == (6, 4)
    assert rows["lock"]["Woken by"].startswith("main in release_lock")
    tab.do("click", "#wait-places td[title=lock]")
    assert cursor(tab) == ("take_lock", 1.25)


def test_a_wait_that_many_threads_end_is_one_row(tab, tmp_path):
    builder = Builder(tmp_path / "pool.dwell")
    thread = builder.thread(1, "pool", 1, "pool")
    for seconds, name in enumerate("abc", 1):
        builder.spend(thread, seconds, scenes.LOCK, SLEEP)
        waker = builder.stack((f"[woken by {name}]", "release_lock"))
        builder.db.execute("UPDATE sample SET waker = ? WHERE waker = 0", (waker,))
    tab.do("open", builder.finish(wakers=1).export(".html", "--wakers"))
    tab.press("3")
    [row] = tab.table("#wait-places")
    assert (row["Time"], row["Woken by"]) == (6, "c or 2 others in release_lock")


def test_time_order(page):
    page.press("e", "g", "ArrowDown", "ArrowDown", "ArrowDown")
    assert cursor(page) == ("nap", 2)
    page.press("ArrowLeft")
    seen = [cursor(page)]
    for _ in range(3):
        page.press("ArrowRight")
        seen.append(cursor(page))
    serve = "serve (/srv/app.py:10)"
    assert seen == [(serve, 1), ("nap", 2), ("walk", 0.5), (serve, 0.5)]
    page.press("t", "ArrowDown", "s")
    assert cursor(page) == ("server (100) / worker (101)", 4)


def test_threads_that_never_ran_start_unpicked_if_they_would_fill_the_graph(tab, tmp_path):
    builder = Builder(tmp_path / "idle.dwell")
    for tid in (1, 2, 3):
        thread = builder.thread(1, "app", tid, "app")
        builder.spend(thread, 1, scenes.NAP, CPU if tid == 1 else SLEEP)
    tab.do("open", builder.finish().export(".html"))
    assert totals(tab) == [1, 0, 0, 0]
    assert "1 of 3 threads" in tab.text("#selection")
    tab.press("b")
    assert totals(tab) == [1, 0, 0, 2]


def test_wakers_count_for_no_function(tab, server):
    tab.do("open", server.export(".html", "--wakers"))
    assert functions(tab)["main"]["Total"] == 8
    tab.do("fill", "#search", "release_lock")
    assert tab.times("#matched") == [0, 1]
    tab.do("fill", "#search", "/^main$/")
    assert tab.times("#matched") == [8, 1]
    assert "others waited" in tab.text("#matched")


def test_a_wakers_stack_does_not_look_like_callees(tab, server):
    tab.do("open", server.export(".html", "--wakers", "-t", "101", "--to", "1", "--no-kernel"))
    state, bar, frame = (tab.in_flame(0.5, row) for row in (4, 5, 7))
    assert tab.colour_at("#flame canvas", bar) == tab.theme_colour("foreign")

    def opacities(point):
        return {tab.pixel_at("#flame canvas", (point[0] + x, point[1]))[3] for x in range(6)}

    assert opacities(state) == {255}
    assert 0 in opacities(frame) and len(opacities(frame)) > 1
    tab.drag(frame)
    assert tab.text("#cursor").startswith("release_lockIn another thread")
    assert tab.text("#chosen") == "take_lock"


@pytest.mark.parametrize("view", scenes.VIEWS, ids=" ".join)
def test_views_agree_with_collapsed(tab, server, view):
    stacks = server.stacks(*view)
    tab.do("open", server.export(".html", *view))
    assert sum(totals(tab)) == approx(stacks.time())
    for row in tab.table("#functions"):
        name = row["Function"].replace(" [k]", "_[k]")
        if "--wakers" not in view or name != "main":
            assert row["Total"] == approx(stacks.time(name)), name


def test_hostile_names_stay_text(tab, tmp_path):
    recording = scenes.hostile(tmp_path / "hostile.dwell")
    tab.do("open", recording.export(".html"))
    assert tab.text("#title") == scenes.HOSTILE[0]
    assert {f"f{name}" for name in scenes.HOSTILE} <= set(functions(tab))
    for lane, name in enumerate(scenes.HOSTILE):
        tab.do("move", *tab.in_timeline(0.5, lane))
        assert f"f{name}" in tab.text("#tooltip")
    tab.press("2")
    assert len(tab.table("#threads")) == len(scenes.HOSTILE) + 1
    assert len(tab.each("script, img", "0")) == 3

    tab.do("open", recording.export(".svg"))
    assert {f"f{name}" for name in scenes.HOSTILE} <= set(tab.each("text", "e.textContent"))
    assert len(tab.each("script", "0")) == 1


def test_policy_refuses_other_scripts(page):
    inject = "document.body.append(Object.assign(document.createElement('script'), {text: '1'}))"
    with pytest.raises(AssertionError, match="Trusted"):
        page.do("evaluate", inject)
    policy = page.each("meta[http-equiv]", "e.content")[0]
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy


def test_stacks_16000_deep(tab, tmp_path):
    tab.do("open", scenes.deep(tmp_path / "deep.dwell", 16000).export(".html"))
    assert functions(tab)["descend"]["Total"] == 17
    tab.press("g", "End")
    assert cursor(tab) == ("bottom", 1)
    assert tab.each("#flame", "e.scrollTop")[0] > 15900 * browser.FLAME_ROW
    tab.press("i", "ArrowDown", "ArrowDown")
    assert cursor(tab) == ("descend", 15.999)
    tab.press("r", "Home", "ArrowDown", "ArrowDown")
    assert cursor(tab) == ("main", 16)


def test_many_threads(tab, tmp_path):
    crowd = scenes.crowd(tmp_path / "crowd.dwell", threads=512, samples=30000, stacks=2000)
    tab.do("open", crowd.export(".html"))
    tab.drag(tab.in_timeline(0.3), tab.in_timeline(0.6))
    start, end = selected_range(tab)
    # The page has times to the microsecond, which can put a sample across an edge.
    expected = crowd.stacks("--from", start, "--to", end).time()
    assert sum(totals(tab)) == approx(expected, rel=1e-3)


def test_nothing_to_show(tab, server):
    tab.do("open", server.export(".html", "--mode", "cpu", "--comm", "idler"))
    tab.press("i", "g", "End", "Enter", "t", "]", "2", "3", "4")
    assert sum(totals(tab)) == 0
    assert "warning" in tab.text("#warnings")


def test_svg_zoom_and_search(tab, server):
    tab.do("open", server.export(".svg", "--wakers"))
    for query, answer in {
        "MAIN": "66.7% of the whole matches; others waited 8.3% for it",
        "/^(walk|load)$/": "20.8% of the whole matches",
        "walk|^lo": "20.8% of the whole matches",
        "release_lock": "0.0% of the whole matches; others waited 8.3% for it",
        "absent": "No box matches",
        "/(/": "Not a valid regular expression",
        "hash": "6.3% of the whole matches",
    }.items():
        tab.do("answer", query)
        tab.press("Control+f")
        assert tab.text("#matched") == answer
    assert set(tab.each(".foreign text", "e.textContent")) == {
        "[woken by main]",
        "main",
        "release_lock",
    }
    assert len(tab.each("[fill='url(#hatch)']", "0")) == 2

    def widths():
        found = dict(
            tab.each("#frames > svg", "[e.lastChild.textContent, e.getAttribute('width')]")
        )
        return [float(found[name].rstrip("%")) for name in ("start_thread", "load", "cron")]

    tab.do("click", "text:text-is('start_thread')")
    assert widths() == [100, 50, 0]
    tab.do("click", "#reset")
    assert widths() == approx([100 / 3, 100 / 6, 100 / 3])
    assert (tab.each(".faded", "0"), tab.text("#matched"), tab.text("#reset")) == ([], "", "")
    for width in (700, 1900):
        tab.do("resize", width)
        assert tab.box("#frames > svg > rect")["width"] == approx(width, rel=0.03)


def test_svg_search_owns_up_to_boxes_that_it_left_out(tab, tmp_path):
    builder = Builder(tmp_path / "thin.dwell")
    thread = builder.thread(1, "app", 1, "app")
    builder.spend(thread, 0.99, ("main",))
    for index in range(100):
        builder.spend(thread, 0.0001, ("main", f"thin{index}"))
    tab.do("open", builder.finish().export(".svg"))
    tab.do("answer", "thin")
    tab.do("click", "#search")
    assert tab.text("#matched").startswith("No box matches; 1.0% is in boxes too narrow")


def test_recorded_workload(tab, tmp_path):
    recording = rig.record(tmp_path, "--", rig.workload("four_paths"))
    measured = recording.measured
    tab.do("open", recording.export(".html"))
    tab.press("o")
    tab.do("fill", "#search", "/^c$/")
    assert tab.times("#matched") == approx(
        [measured["main.a.c"] + measured["main.b.a.c"]], abs=0.05
    )
    tab.press("Enter")
    assert cursor(tab) == ("c", approx(measured["main.a.c"], abs=0.05))
    tab.press("n", "Enter")
    assert cursor(tab) == ("c", approx(measured["main.b.a.c"], abs=0.05))


def test_tasks_take_the_place_of_threads(tab, tmp_path):
    builder = Builder(tmp_path / "tasks.dwell")
    builder.spend(builder.thread(1, "app", 1, "app"), 2, ("main", "epoll_wait"), SLEEP)
    for name, state, reason, seconds in ("fetch", SLEEP, "network", 30), ("parse", RUNQUEUE, "", 4):
        task = builder.insert("task", None, 1, 0, 0, f"{name}-*", "")
        stack = builder.stack(("serve", name))
        builder.insert("census", task, stack, state, 0, 2 * 10**9, seconds * 10**9, 64, reason)
    tab.do("open", builder.finish().export(".html", "--tasks"))
    assert cursor(tab) == ("all", 34)
    assert totals(tab) == [0, 4, 0, 30]
    assert {"serve", "fetch", "parse"} <= functions(tab).keys()
    assert "epoll_wait" not in functions(tab)
    assert "suspended" in tab.text("#totals").lower()
    assert "sleep" not in tab.text("#totals").lower()
