"""Use a page's explorers as a reader would. CITYBOOK_SCREENSHOTS names a folder for pictures."""

import json
import os
import re
import unicodedata
from pathlib import Path

import altair
import pandas as pd

SCREENS = {
    "desk": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True},
}

UNCOVERED = """(readout) => {
  const box = readout.getBoundingClientRect();
  const at = (part) => document.elementFromPoint(box.x + box.width / 2, box.y + box.height * part);
  return [0.2, 0.5, 0.8].every((part) => readout.contains(at(part)));
}"""

# A point at which the reader's finger meets a mark that would change the choice.
OTHER_MARK = """(holder, state) => {
  const differs = (row) => Object.entries(state).some(([k, v]) => k in row && `${row[k]}` != v);
  const area = (mark) => mark.getBoundingClientRect().width * mark.getBoundingClientRect().height;
  const marks = [...holder.querySelectorAll(".choosable")].filter((m) => differs(m.__data__.datum));
  for (const mark of marks.sort((a, b) => area(b) - area(a))) {
    mark.scrollIntoView({block: "center", behavior: "instant"});
    const box = mark.getBoundingClientRect();
    const [x, y] = [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
    if (document.elementFromPoint(x, y) !== mark) continue;
    const names = Object.keys(state).filter((name) => name in mark.__data__.datum);
    return {x, y, sets: Object.fromEntries(names.map((n) => [n, `${mark.__data__.datum[n]}`]))};
  }
}"""

# An outline that stays behind while its name moves on would pass any test of the page's text.
LABELS_ARE_ON_THEIR_PLACES = """(holder) => [...holder.querySelectorAll(".mark-text > text")]
  .filter((text) => text.__data__?.datum?.id && text.__data__.datum._place)
  .every((text) => [...text.closest("svg").querySelectorAll(".role-mark > path")].some((ring) => {
    const {x, y, width, height} = ring.getBBox(), at = text.__data__;
    const isOwn = ring.__data__.datum.id === at.datum.id && ring.__data__.fillOpacity === 0;
    const holds = at.x >= x - 3 && at.x <= x + width + 3 && at.y >= y - 3 && at.y <= y + height + 3;
    return isOwn && (ring.__data__.mark.marktype !== "shape" || holds);
  }))"""


def operate(browser, path, tables):
    """Work every explorer on the page at both widths, and return how many it has."""
    for screen, options in SCREENS.items():
        context = browser.new_context(offline=True, **options)
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error, problems=problems: problems.append(str(error)))
        page.goto(path.as_uri())
        scripts = page.locator("script[data-figure]").all()
        for script in scripts:
            figure, spec = script.get_attribute("data-figure"), json.loads(script.text_content())
            Reader(page, figure, spec, tables, screen).use_everything()
        context.close()
        assert problems == []
    return len(scripts)


class Reader:
    def __init__(self, page, figure, spec, tables, screen):
        self.page, self.spec, self.screen, self.steps = page, spec, screen, 0
        self.name = f"{Path(page.url).stem}-{figure}-{screen}"
        self.holder = page.locator(f"#{figure} .interactive.ready")
        self.table = pd.read_csv(tables / f"{spec['table']}.csv", dtype=str, keep_default_na=False)
        self.rows = pd.DataFrame({name: unpacked(c) for name, c in spec["rows"].items()})
        self.holder.scroll_into_view_if_needed(timeout=60_000)
        self.widths = self.panel_widths()

    def use_everything(self):
        for panel in self.spec["panels"] if self.screen == "desk" else []:
            altair.Root.validate(panel | {"datasets": {}})
        self.look("start")
        self.press_a_mark()
        self.press_empty_space()
        for menu in self.spec["menus"]:
            self.use_the_keyboard(menu)
            self.search(menu)
        self.page.goto("about:blank")
        self.page.go_back()
        self.holder.scroll_into_view_if_needed(timeout=60_000)
        self.look("back")

    def press(self, x, y):
        (self.page.touchscreen.tap if self.screen == "phone" else self.page.mouse.click)(x, y)

    def press_a_mark(self):
        before = self.state()
        mark = self.holder.evaluate(OTHER_MARK, before)
        assert mark, "no mark can be pressed"
        self.press(mark["x"], mark["y"])
        self.look("mark")
        assert self.state() != before
        assert self.screen == "phone" or self.state() == before | mark["sets"]  # fingers are wide

    def press_empty_space(self):
        before, panel = self.state(), self.holder.locator(".panels svg").first
        panel.evaluate(
            "svg => svg.parentNode.scrollIntoView({block: 'center', behavior: 'instant'})"
        )
        box = panel.bounding_box()
        self.press(box["x"] + box["width"] - 2, box["y"] + 2)
        self.look("empty")
        assert self.state() == before
        if self.screen == "desk":
            top = self.page.evaluate("scrollY")
            self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            self.page.mouse.wheel(0, -40)
            self.page.wait_for_function("top => scrollY < top", arg=top)

    def use_the_keyboard(self, menu):
        select = self.holder.locator(f"select[name={menu['name']}]")
        before = select.input_value()
        if len(menu["values"]) > 1:
            select.press("ArrowDown" if select.evaluate("s => !s.selectedIndex") else "ArrowUp")
            self.look(f"key-{menu['name']}")
            assert select.input_value() != before

    def search(self, menu):
        box = self.holder.locator(f".menu:has(select[name={menu['name']}])")
        if not box.locator("input").count():
            return
        wanted = next((name for name in menu["names"] if not name.isascii()), menu["names"][-1])
        typed = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", wanted)).lower()
        box.locator("input").fill(typed)
        self.look(f"search-{menu['name']}")
        assert wanted in self.holder.locator(".choice").inner_text()
        before = self.state()
        self.page.evaluate("window.notReloaded = true")
        box.locator("input").fill("qqzzqq")
        box.locator("input").press("Enter")
        assert "Nothing matches" in box.inner_text() and self.state() == before
        assert self.page.evaluate("window.notReloaded")

    def state(self):
        return {
            s.get_attribute("name"): s.input_value() for s in self.holder.locator("select").all()
        }

    def panel_widths(self):
        return [svg.bounding_box()["width"] for svg in self.holder.locator(".panels svg").all()]

    def look(self, action):
        """The figure fits, and its readout is in sight and agrees with the exported table."""
        self.page.evaluate(
            "() => new Promise(done => requestAnimationFrame(() => setTimeout(done, 80)))"
        )
        if folder := os.environ.get("CITYBOOK_SCREENSHOTS"):
            self.steps += 1
            self.page.screenshot(path=Path(folder, f"{self.name}-{self.steps:02}-{action}.png"))
        screen = SCREENS[self.screen]["viewport"]
        for part in [*self.holder.locator(".panels svg, select").all(), self.holder]:
            box = part.bounding_box()
            assert box["x"] >= 0 and box["x"] + box["width"] <= screen["width"] + 1, action
        for now, before in zip(self.panel_widths(), self.widths, strict=True):
            assert 0.75 < now / before < 1.33, f"a panel changed its size after {action}"
        box = self.holder.locator(".readout").bounding_box()
        assert box["y"] >= -1 and box["y"] + box["height"] <= screen["height"] + 1, action
        assert self.holder.locator(".readout").evaluate(UNCOVERED), action
        assert not re.search(
            r"undefined|NaN|\bnull\b", self.holder.locator(".panels").text_content()
        )
        state = self.state()
        names = [m["names"][m["values"].index(state[m["name"]])] for m in self.spec["menus"]]
        assert self.holder.locator(".choice").text_content() == " · ".join(names)
        self.compare_with_table(state)
        assert self.holder.evaluate(LABELS_ARE_ON_THEIR_PLACES), action

    def compare_with_table(self, state):
        shown = self.holder.locator(".readout dd").all_text_contents()
        row = matching(self.rows, {name: state[name] for name in state if name in self.rows})
        if row.empty:
            assert not shown and self.spec["absent"] in self.holder.inner_text()
            return
        exported = matching(self.table, row.iloc[0][self.spec["key"]]).iloc[0]
        compared = 0
        for column, text in zip(self.spec["readout"], shown, strict=True):
            digits = re.fullmatch(r"[+−]?[\d,]+(?:\.(\d+))?(%?)", text)
            if digits and column["name"] in exported:
                value = float(exported[column["name"]]) * (100 if digits[2] else 1)
                read = float(re.sub("[,%]", "", text).replace("−", "-"))
                assert abs(read - value) <= 0.5001 * 10 ** -len(digits[1] or ""), column["name"]
                compared += 1
        assert compared or "–" in shown, "the readout shows no number of the exported table"


def unpacked(column):
    return [str(column["values"][code]) if code >= 0 else "" for code in column["codes"]]


def matching(frame, values):
    for name, value in dict(values).items():
        frame = frame[frame[name] == value]
    return frame
