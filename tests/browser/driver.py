"""One view in a page, as a user sees and handles it. probe.js tells what its canvas shows."""

from types import SimpleNamespace

from playwright.sync_api import expect

ACCENT, HIT = "#2563eb", "#f0a800"

UNTIL_STILL = """async (root) => {
    const canvas = root.querySelector("canvas");
    const deadline = performance.now() + 60000;
    for (let still = 0; still < 2; ) {
        const { drawn } = canvas;
        await new Promise(requestAnimationFrame);
        if (root.dataset.state === "error" || performance.now() > deadline) throw new Error(root.innerText);
        still = root.dataset.state === "ready" && canvas.drawn === drawn ? still + 1 : 0;
    }
    return { ...canvas.drawn, canvas: canvas.getBoundingClientRect().toJSON() };
}"""


class View:
    def __init__(self, root):
        self.root, self.page = root, root.page
        self.canvas = root.locator("canvas").first
        self.tooltip = root.get_by_role("tooltip")
        self.details = root.get_by_role("complementary", name="Details")
        self.search = root.get_by_role("searchbox")
        self.tour = root.get_by_role("region", name="Tour")

    def part(self, name):
        return self.root.locator(f".opscope-{name}")

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def drawn(self):
        """The texts, boxes and lines of the canvas once it is at rest, in the page's coordinates."""
        frame = self.root.evaluate(UNTIL_STILL)
        left, top = frame["canvas"]["x"], frame["canvas"]["y"]

        def placed(kind):
            return [SimpleNamespace(**it | {"x": it["x"] + left, "y": it["y"] + top}) for it in frame[kind]]

        return SimpleNamespace(texts=placed("texts"), boxes=placed("boxes"), lines=frame["lines"])

    def texts(self):
        return [each.text for each in self.drawn().texts]

    def find(self, text, index=0):
        """A text on the canvas, counted from the top."""
        texts = self.drawn().texts
        found = sorted((each for each in texts if each.text == text), key=lambda each: (each.y, each.x))
        assert found, f"{text!r} is not among {[each.text for each in texts]}"
        return found[index]

    def box(self, text, index=0):
        """The smallest filled box around a text."""
        at = self.find(text, index)
        around = [box for box in self.drawn().boxes if box.fill and _holds(box, at)]
        return min(around, key=lambda box: box.width * box.height)

    def ringed(self, color=ACCENT):
        """The titles of the boxes that have a ring: the selection, or the hits of a search."""
        drawn = self.drawn()
        rings = {(box.x, box.y): box for box in drawn.boxes if box.stroke == color and not box.fill}
        titles = {next(each for each in drawn.texts if _holds(ring, each)).y: ring for ring in rings.values()}
        return [next(each.text for each in drawn.texts if _holds(titles[y], each)) for y in sorted(titles)]

    def box_count(self):
        self.drawn()
        return int(self.root.get_attribute("data-boxes"))

    def centre(self):
        bounds = self.canvas.bounding_box()
        return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2

    def hover(self, text, index=0):
        at = self.find(text, index)
        self.page.mouse.move(at.x, at.y)
        return at

    def hover_line_below(self, text, index=0):
        box = self.box(text, index)
        self.page.mouse.move(box.x + box.width / 2, box.y + box.height + 7)

    def click(self, text, index=0, **options):
        at = self.find(text, index)
        self.page.mouse.click(at.x, at.y, **options)
        # A hovered box has a ring too.
        self.page.mouse.move(0, 0)
        return at

    def double_click(self, text, index=0):
        return self.click(text, index, click_count=2)

    def shift_click(self, text, index=0):
        self.page.keyboard.down("Shift")
        self.click(text, index)
        self.page.keyboard.up("Shift")

    def drag(self, start, by):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(start[0] + by[0], start[1] + by[1], steps=3)
        mouse.up()

    def press(self, *keys):
        self.canvas.evaluate("(canvas) => canvas.focus({ preventScroll: true })")
        for key in keys:
            self.page.keyboard.press(key)
            self.drawn()

    def choose(self, menu, item):
        self.root.get_by_role("button", name=menu).click()
        self.root.get_by_role("menu").get_by_text(item).first.click()
        self.drawn()

    def expect(self, read, expected):
        eventually(self.page, read, expected)

    def expect_theme(self, theme):
        expect(self.root).to_have_attribute("data-theme", theme)
        self.drawn()
        corner = self.canvas.evaluate("(canvas) => canvas.getContext('2d').getImageData(3, 3, 1, 1).data[0]")
        assert (corner < 128) == (theme == "dark")


def _holds(box, point):
    return box.x <= point.x <= box.x + box.width and box.y <= point.y <= box.y + box.height


def eventually(page, read, expected):
    """For what crosses between the browser and the kernel, with no sign on the page."""
    for _ in range(300):
        if read() == expected:
            return
        page.wait_for_timeout(100)
    assert read() == expected
