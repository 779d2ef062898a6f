"""The manual's links, options and targets exist, and the README leads to all of it."""

import re

import rig

README = rig.ROOT / "README.md"
PAGES = sorted((rig.ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor of each link that stays in the project."""
    for link in re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in [README, *PAGES]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def examples(program):
    """The words after the program's name, wherever a code block or span runs it."""
    pattern = rf"(?:^|`|sudo |&& |^    ){program} ([^`#|&>\n]*)"
    text = "".join(page.read_text() for page in [README, *PAGES])
    found = {tuple(line.split()) for line in re.findall(pattern, text, re.MULTILINE)}
    assert found
    return found


def test_examples_use_options_that_exist():
    for command in re.findall(r"^  (\w+)  ", rig.dwell("--help").stdout, re.MULTILINE):
        lines = [" ".join(words) for words in examples("dwell") if words[0] == command]
        used = {
            option
            for line in lines
            for option in re.findall(r" (--?[a-zA-Z][a-z-]*)", line.partition(" -- ")[0])
        }
        known = re.findall(r"--?[a-zA-Z][a-z-]*", rig.dwell(command, "--help").stdout)
        assert used - {"--help", *known} == set(), command


def test_examples_use_targets_that_exist():
    used = {words[0] for words in examples("make") if re.fullmatch(r"[a-z][a-z\d_.-]*", words[0])}
    rules = rig.run("make", "-C", rig.ROOT, "--print-data-base", "--question", "clean", check=False)
    assert used - set(re.findall(r"^([\w.-]+):", rules.stdout, re.MULTILINE)) == set()
