"""Reads the parts of the report page from a browser's tab."""


def totals(page):
    """Of on-CPU, run queue, uninterruptible and sleep, those that the mode keeps."""
    return page.times("#totals")


def cursor(page):
    return page.text("#cursor strong"), page.times("#cursor")[0]


def functions(page, table="#functions", column="Function"):
    return {row[column]: row for row in page.table(table)}


def selected_range(page):
    return page.each("#selection", "[e.dataset.from / 1e9, e.dataset.to / 1e9]")[0]
