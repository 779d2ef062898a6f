"""A tab in headless Chromium. Any console message, exception or request fails the step at hand."""

import contextlib
import json
import subprocess

import rig

FLAME_ROW = 19
TIMELINE_NAMES = 240
TIMELINE_HEAD = 48
LANE = 18


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def do(self, *request):
        print(json.dumps(request, default=str), file=self.driver.stdin, flush=True)
        reply = json.loads(rig.read_line(self.driver))
        assert not reply["problems"], f"{request}: {reply['problems']}"
        return reply["value"]

    def press(self, *keys):
        for key in keys:
            self.do("press", key)

    def each(self, selector, expression):
        """The JavaScript expression's value for each element `e` that the selector finds."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.do("evaluate", f"{found}.map((e) => {expression})")

    def text(self, selector):
        return self.each(selector, "e.textContent")[0]

    def times(self, selector):
        """The figures in an element, in seconds."""
        return self.each(f"{selector} data", "e.value / 1e9")

    def table(self, selector):
        """A dict for each row, by column title. Times are in seconds."""
        titles = self.each(f"{selector} th", "e.textContent")
        cells = "[...e.cells].map((c) => c.title || c.dataset.value / 1e9)"
        rows = self.each(f"{selector} tbody tr", cells)
        return [dict(zip(titles, row, strict=True)) for row in rows]

    def type_into(self, selector, text):
        self.do("fill", selector, text)
        self.press("Enter")

    def value(self, selector):
        return self.each(selector, "e.value")[0]

    def fragment(self):
        return self.do("evaluate", "location.hash")

    def box(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    def drag(self, *points):
        self.do("move", *points[0])
        self.do("down")
        for point in points[1:]:
            self.do("move", *point)
        self.do("up")

    def in_flame(self, across, row):
        """The point in a row of the flame graph, a share of the way across."""
        box = self.box("#flame canvas")
        return box["x"] + across * box["width"], box["y"] + (row + 0.5) * FLAME_ROW

    def in_timeline(self, across, lane=0):
        """As in_flame; a small negative share is on the thread's name."""
        box = self.box("#timeline canvas")
        x = box["x"] + TIMELINE_NAMES + across * (box["width"] - TIMELINE_NAMES)
        return x, box["y"] + TIMELINE_HEAD + (lane + 0.5) * LANE

    def pixel_at(self, canvas, point):
        """The red, green, blue and opacity that a canvas has drawn at a point of the window."""
        box = self.box(canvas)
        place = f"{point[0] - box['x']}, {point[1] - box['y']}, 1, 1"
        # Reading the page's own canvas again and again would make Chromium print advice.
        copy = "new OffscreenCanvas(e.width, e.height).getContext('2d')"
        read = f"((c) => (c.drawImage(e, 0, 0), [...c.getImageData({place}).data]))({copy})"
        return self.each(canvas, read)[0]

    def colour_at(self, canvas, point):
        return "#" + bytes(self.pixel_at(canvas, point)[:3]).hex()

    def theme_colour(self, name):
        return self.each("html", f"getComputedStyle(e).getPropertyValue('--{name}')")[0]


@contextlib.contextmanager
def tab():
    driver = rig.TESTS / "live/browser_driver.mjs"
    with rig.background("node", driver, stdin=subprocess.PIPE) as process:
        try:
            yield Tab(process)
        finally:
            # Chromium is in a process group of its own, so the driver has to close it.
            process.stdin.close()
            process.wait(rig.TIMEOUT)
