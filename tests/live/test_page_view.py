"""Getting about in the HTML pages: the address, the range, the clock, and small or dark windows."""

from datetime import datetime

import pytest
from pytest import approx

import browser
import rig
import scenes
from page_parts import cursor, functions, selected_range, totals
from synthetic import Builder, Native

# In the browser's zone. The recording goes on past midnight.
STARTED = datetime.fromisoformat("2026-03-01T23:59:57.500+05:30")


@pytest.fixture(scope="module")
def tab():
    with browser.tab() as opened:
        yield opened


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "server.dwell"
    return scenes.server(path, started_unix_ns=int(STARTED.timestamp() * 10) * 10**8).export(
        ".html"
    )


@pytest.fixture
def page(tab, html):
    tab.do("open", html)
    return tab


def look(page):
    """All that the view decides, as the page shows it."""
    page.do("blur")
    return (
        page.each(
            "#totals, #selection, #matched, #cursor, [role=tabpanel]:not([hidden])", "e.innerText"
        ),
        page.each("input", "[e.checked, e.value]"),
        page.each("canvas", "e.toDataURL()")[0],
        page.each("#unzoom", "e.hidden"),
    )


def test_the_address_holds_the_view(page, html):
    steps = (
        lambda: page.press("o"),
        lambda: page.drag(page.in_timeline(0.1), page.in_timeline(0.5), page.in_timeline(0.8)),
        lambda: page.press("z"),
        lambda: page.drag(page.in_timeline(-0.1, lane=1)),
        lambda: page.press("i"),
        lambda: page.drag(page.in_flame(0.1, 2)),
        lambda: page.press("k"),
        lambda: page.press("3"),
        lambda: page.do("click", "#waits td[title=disk]"),
        lambda: (page.press("/"), page.do("type", "lo&#%")),
    )
    looks = [look(page)]
    for step in steps:
        step()
        assert look(page) not in looks
        looks.append(look(page))
    link = page.fragment()
    page.do("reload")
    assert look(page) == looks[-1]
    for earlier in reversed(looks[:-1]):
        page.do("back")
        assert look(page) == earlier
    page.do("forward")
    assert look(page) == looks[1]
    page.do("open", html, link)
    assert look(page) == looks[-1]


def test_a_damaged_address_gives_the_whole_view(page, html):
    first = look(page)
    page.do("open", html, "#mode=x&range=9,1&timeline=a,b&threads=7&only=%&zoom=99999,-1&table=z")
    assert look(page) == first


def test_an_address_cannot_ask_an_imported_file_for_what_it_lacks(tab, tmp_path):
    rig.dwell("report", "-", "-o", tmp_path / "page.html", input="main;a 7\nmain;b 3\n")
    tab.do("open", tmp_path / "page.html")
    first = look(tab)
    tab.do("open", tmp_path / "page.html", "#mode=off-cpu&shape=order&range=0,1e-6&table=threads")
    assert look(tab) == first


def test_clear_drops_the_search_and_the_zoom(page):
    first = look(page)
    page.drag(page.in_flame(0.2, 3))
    page.do("click", "#clear")
    assert look(page) == first
    page.do("fill", "#search", "walk")
    page.do("click", "#clear")
    assert look(page) == first


@pytest.mark.parametrize("shape", "aie")
def test_the_zoom_outlasts_hiding_frames(page, shape):
    page.press("c", shape)
    page.do("fill", "#search", "parse")
    page.press("Enter", "Enter")
    for _ in range(2):
        page.press("p")
        assert cursor(page) == ("parse (/srv/app.py:20)", 1)
        page.do("move", *page.in_flame(0.99, 1 if shape == "i" else 3))
        assert page.times("#tooltip")[0] <= 1.75
        assert page.each("#unzoom", "e.hidden") == [False]


def test_the_callers_pane_follows(page):
    page.do("click", "#functions td[title=nap]")
    assert page.text("#chosen") == "nap"
    page.press("c")
    assert page.text("#chosen") == "memcpy", "nap has no time on a CPU"
    page.do("click", "#functions td[title=hash]")
    page.do("fill", "#search", "walk")
    assert page.text("#chosen") == "walk"
    assert set(functions(page, "#callers", "Callers")) == {"main", "walk"}


def test_the_range_outlasts_a_click_and_its_edges_move(page):
    page.drag(page.in_timeline(0.25), page.in_timeline(0.5))
    page.drag(page.in_timeline(0.9))
    page.drag(page.in_timeline(0.4))
    assert selected_range(page) == approx([1, 2], abs=0.005)
    page.drag(page.in_timeline(0.502), page.in_timeline(0.75))
    assert selected_range(page) == approx([1, 3], abs=0.005)
    page.drag(page.in_timeline(0.25), page.in_timeline(0.125))
    assert selected_range(page) == approx([0.5, 3], abs=0.005)


def test_clock_times_are_shown_and_typed(page):
    assert (page.value("#from"), page.value("#to")) == (
        "2026-03-01 23:59:57.50",
        "2026-03-02 00:00:01.50",
    )
    for box, text, expected in (
        ("#from", "1", [1, 4]),
        ("#to", "0:00", [1, 2.5]),
        ("#from", "23:59:57.75", [0.25, 2.5]),
        ("#to", "1500 ms", [0.25, 1.5]),
        ("#from", "2026-03-02 00:00:01", [3.5, 4]),
    ):
        page.type_into(box, text)
        assert selected_range(page) == expected, text
    assert totals(page) == [0.5, 0, 0.5, 0.5]
    for text, words in (("soon", "Give seconds"), ("00:07", "covers 2026-03-01 23:59:57.50 to")):
        page.type_into("#from", text)
        assert words in page.each("#from", "e.validationMessage")[0]
        assert selected_range(page) == [3.5, 4]
    page.do("move", *page.in_timeline(0.5))
    assert "From 2026-03-01 23:59:58.500" in page.text("#tooltip")
    page.do("click", "#clock")
    assert (page.value("#from"), page.value("#to")) == ("3.500 s", "4.000 s")


def test_time_order_counts_one_thread_and_has_an_axis(page):
    page.press("e")
    assert (totals(page), page.text("#selection")) == ([2, 0, 0, 2], "1 of 3 threads")
    assert "hash" not in functions(page)
    assert page.text("#axis span") == "23:59:57.50"

    def axis():
        return [float(text[:-2]) for text in page.each("#axis span", "e.textContent")]

    page.press("l")
    assert axis() == approx([4 * i / 9 for i in range(9)], abs=0.006)
    page.press("c")
    assert axis() == approx([2 * i / 9 + 2 * (i > 4) for i in range(9)], abs=0.006)
    page.drag(page.in_flame(0.6, 3))
    assert axis() == approx([3 + 0.5 * i / 9 for i in range(9)], abs=0.001)
    page.press("a")
    assert totals(page) == [2.75]


def test_an_unnamed_function_says_what_it_is_under(tab, tmp_path):
    builder = Builder(tmp_path / "stripped.dwell")
    thread = builder.thread(1, "app", 1, "app")
    for seconds, caller, offset in ((3, "decode", 1), (1, "encode", 1), (1, "encode", 2)):
        builder.spend(thread, seconds, ("main", caller, Native(f"[app+0x{offset}0]")))
    builder.db.execute("UPDATE function SET flags = 1 WHERE name LIKE '[app%'")
    recording = builder.finish()
    tab.do("open", recording.export(".html"))
    rows = tab.each("#functions td.name", "e.textContent")
    assert rows[:2] == ["[app+0x10] mostly under decode", "[app+0x20] under encode"]
    assert all(row.replace("] ", "]  ") in recording.report() for row in rows[:2])


@pytest.mark.parametrize("width", [830, 600, 400])
def test_names_stay_in_a_narrow_window(page, width):
    page.do("resize", width)
    right = "Math.min(...[e, e.closest('.scrolls')].map((x) => x.getBoundingClientRect().right))"
    in_sight = f"{right} - e.getBoundingClientRect().left"
    for key in "1234":
        page.press(key)
        names = page.each("[role=tabpanel]:not([hidden]) th.name", in_sight)
        assert names and min(names) >= 85, key
    assert page.each("html", "e.scrollWidth") == [width]


def contrast(*colours):
    """As WCAG 2 defines it."""

    def luminance(colour):
        parts = [part / 255 for part in bytes.fromhex(colour[1:])]
        linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def test_the_cursor_stands_out_in_both_themes(page):
    page.press("g")
    x, y = page.in_flame(0.5, 0)
    for _ in range(2):
        ring = [page.colour_at("#flame canvas", (x, y - 9 + down)) for down in (0, 1)]
        for fill in ("cpu", "runqueue", "sleep", "uninterruptible", "mixed", "page", "foreign"):
            assert max(contrast(tone, page.theme_colour(fill)) for tone in ring) >= 3, fill
        page.press("d")


def test_the_diff_page(tab, tmp_path):
    callers = [f"a_caller_with_a_long_name_{depth}" for depth in range(8)]
    paths = []
    for seconds in (1, 3):
        builder = Builder(tmp_path / f"{seconds}.dwell")
        thread = builder.thread(1, "app", 1, "app")
        for _ in range(200):
            builder.spend(thread, seconds / 200, ("main", *callers, "culprit"))
            builder.spend(thread, 0.005, ("main", "other"))
        paths.append(builder.finish().path)
    rig.dwell("diff", *paths, "-o", tmp_path / "diff.html")
    tab.do("open", tmp_path / "diff.html")
    tab.do("resize", 830)
    for key, table in (("1", "#functions"), ("2", "#paths")):
        tab.press(key)
        tab.do("fill", "#search", callers[-2])
        tab.press("Enter")
        end = f"{table} td.name b"
        assert tab.text(end) == "culprit"
        assert tab.each(end, "e.scrollWidth <= e.clientWidth")[0] and tab.box(end)["right"] <= 830
    tab.press("Enter", "c")
    seen = tab.each("#cursor, #matched, #paths", "e.innerText")
    tab.do("reload")
    assert tab.each("#cursor, #matched, #paths", "e.innerText") == seen
