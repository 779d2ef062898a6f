"""Different functions that share a name stay apart, in every format and in a diff."""

import pytest

import rig
from readers import READERS
from synthetic import SLEEP, Builder, Native
from test_diff import diff

MAIN = Native("main", "/src/main.c", 1)
# For each case, two functions and their labels.
NAMESAKES = {
    "sources": {
        "parse (json/util.c)": Native("parse", "/src/json/util.c", 5),
        "parse (xml/util.c)": Native("parse", "/src/xml/util.c", 5),
    },
    "statics without debug information": {
        "parse (json.c)": Native("parse", unit="json.c"),
        "parse (xml.c)": Native("parse", unit="xml.c"),
    },
    "modules": {
        "init (liba.so)": Native("init", module="/lib/liba.so"),
        "init (libb.so)": Native("init", module="/lib/libb.so"),
    },
    "overloads": {
        "draw(int)": Native("draw", signature="(int)"),
        "draw(double)": Native("draw", signature="(double)"),
    },
    "lines": {
        "run (a.rs:5)": Native("run", "/src/a.rs", 5),
        "run (a.rs:9)": Native("run", "/src/a.rs", 9),
    },
}


@pytest.fixture
def made(tmp_path):
    """Makes a recording from pairs of a function and the seconds that it sleeps."""

    def make(*sleeps):
        builder = Builder(tmp_path / f"{len(list(tmp_path.iterdir()))}.dwell")
        thread = builder.thread(1, "app", 1, "app")
        for function, seconds in sleeps:
            builder.spend(thread, seconds, (MAIN, function, "hrtimer_nanosleep_[k]"), SLEEP)
        return builder.finish()

    return make


def changes(before, after):
    rows = diff(before, after)[0]
    return {
        row["name"].split(" > ")[-1]: row["share"]
        for row in rows
        if row["verdict"] == "significant" and row["name"] != "main"
    }


@pytest.mark.parametrize("case", NAMESAKES)
def test_every_format_keeps_them_apart(made, case):
    recording = made(*zip(NAMESAKES[case].values(), (1, 2), strict=True))
    for name, read in READERS.items():
        stacks = read(recording)
        assert [stacks.time("main", label) for label in NAMESAKES[case]] == [1, 2], name
    for text in (recording.report(), recording.export(".html").read_text()):
        assert all(label in text for label in NAMESAKES[case])


@pytest.mark.parametrize("case", NAMESAKES)
def test_opposite_changes_do_not_cancel(made, case):
    one, other = NAMESAKES[case].values()
    found = changes(made((one, 1), (other, 2)), made((one, 2), (other, 1)))
    assert found == dict(zip(NAMESAKES[case], ("+100.0%", "-50.0%"), strict=True))


def test_one_function_in_two_modules_keeps_its_bare_name(made):
    spellings = {"/bin/app": "/src/lib/../hash.h", "/lib/liba.so": "/src/hash.h"}
    copies = [(Native("hash", file, 3, module=module), 1) for module, file in spellings.items()]
    assert made(*copies).stacks().time("hash") == 2


def test_python_files_are_followed_into_another_checkout(made):
    def run(root, line, *seconds):
        files = ("orders/views.py", "users/views.py", "views.py")
        return made(
            *zip([(f"{root}/{file}", line, "handle") for file in files], seconds, strict=True)
        )

    assert changes(run("/old", 4, 1, 2, 1), run("/srv/new", 7, 2, 1, 3)) == {
        "handle (orders/views.py)": "+100.0%",
        "handle (users/views.py)": "-50.0%",
        "handle (old/views.py)": "+200.0%",
    }


def test_a_library_is_not_taken_for_the_programs_file(made):
    def run(root, seconds):
        library = (f"{root}/venv/site-packages/flask/app.py", 1, "run")
        return made(((f"{root}/app.py", 1, "run"), seconds), (library, 1))

    assert changes(run("/old", 1), run("/new", 2)) == {"run (old/app.py)": "+100.0%"}


def test_a_namesake_on_one_side_only_is_new(made):
    orders, users = (("/app/orders/views.py", 1, "handle"), ("/app/users/views.py", 1, "handle"))
    found = changes(made((orders, 1)), made((orders, 1), (users, 1)))
    assert list(found) == ["handle (users/views.py)"]


def test_lambdas_are_matched_in_order_after_an_edit(made):
    def run(*lines_and_seconds):
        return made(*((("/app.py", line, "<lambda>"), each) for line, each in lines_and_seconds))

    assert changes(run((3, 1), (8, 2)), run((5, 2), (10, 1))) == {
        "<lambda> (app.py:3)": "+100.0%",
        "<lambda> (app.py:8)": "-50.0%",
    }


def test_overloads_match_across_binaries_of_different_names(made):
    def run(module, *seconds):
        overloads = [Native("f", signature=each, module=module) for each in ("(int)", "(char)")]
        return made(*zip(overloads, seconds, strict=True))

    assert changes(run("/app-old", 1, 1), run("/app-new", 2, 1)) == {"f(int)": "+100.0%"}


def test_a_lone_function_may_change_its_parameters_and_its_file(made):
    before = Native("f", "/src/a.cpp", 3, signature="(Big)")
    after = Native("f", "/src/b.cpp", 9, signature="(Big const&)")
    assert changes(made((before, 2)), made((after, 1))) == {"f": "-50.0%"}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_compiled_overloads_and_statics(tmp_path, debug):
    """Without optimisation, so that no function is folded into its twin."""
    for name, rest in {
        "one": "void two(); void draw(int) { nap(); }\nint main() { draw(1); two(); }",
        "two": "void draw(double) { nap(); }\nvoid two() { draw(1.0); }",
    }.items():
        nap = "#include <unistd.h>\nstatic void nap() { usleep(100000); }\n"
        (tmp_path / f"{name}.cpp").write_text(nap + rest)
    rig.run("g++", debug, "-o", "app", "one.cpp", "two.cpp", cwd=tmp_path)
    stacks = rig.record(tmp_path, "--", tmp_path / "app").stacks()
    assert stacks.time("main", "draw(int)", "nap (one.cpp)") >= 0.09
    assert stacks.time("main", "two", "draw(double)", "nap (two.cpp)") >= 0.09
