import re
from types import SimpleNamespace

import jupytext
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from citybook.common.markup import MIME_TYPE, OUTPUT_VARIABLE, unescape
from citybook.common.resources import book_root
from citybook.report import session, style

MAIN_PAIRS = (["figure", "table"], ["table", "figure"])


@pytest.fixture(scope="session")
def make_ratings():
    """Ratings from the joint model, written without the library: `y` has gaps and `true_y` none."""

    def make(rows=3000, raters=60, *, sd=1.0, habit=0.0, effect=-1.0, slope=2.0, seed=0):
        random = np.random.default_rng(seed)
        rater = random.integers(raters, size=rows)
        first, second = random.normal(size=(2, raters))[:, rater]
        x, group = random.normal(size=rows), random.choice(["a", "b", "c"], rows)
        truth = random.random(rows) < expit(-0.5 + slope * x + 0.5 * (group == "b") + sd * first)
        skip = -0.2 + 0.3 * x + effect * truth + habit * (0.6 * first + 0.8 * second)
        y = np.where(random.random(rows) < expit(skip), np.nan, truth)
        names = [f"p{code:03}" for code in rater]
        return pd.DataFrame({"who": names, "x": x, "group": group, "y": y, "true_y": truth * 1})

    return make


@pytest.fixture(scope="session")
def ratings(make_ratings):
    return make_ratings()


@pytest.fixture(scope="session")
def make_stars():
    """Stars, or yes and no, for items from raters, written without the library."""

    def make(rows=900, raters=90, items=30, *, sds=(0.8, 0.6), cuts=(-2, -1, 0, 1.5), seed=0):
        random = np.random.default_rng(seed)
        popularity = random.gamma(1.5, size=items)
        who = random.integers(raters, size=rows)
        what = random.choice(items, rows, p=popularity / popularity.sum())
        harshness, quality = random.normal(0, sds[0], raters), random.normal(0, sds[1], items)
        x = random.normal(size=rows)
        felt = 0.5 * x + harshness[who] + quality[what] + random.logistic(size=rows)
        y = np.searchsorted(cuts, felt) + (len(cuts) > 1)
        return pd.DataFrame({"who": who, "what": what, "x": x, "y": y, "quality": quality[what]})

    return make


@pytest.fixture
def tell(monkeypatch, tmp_path):
    """Run the chapter's cells in this process, where a test can break them. Nothing is drawn."""
    cells = jupytext.read(book_root() / "chapters/missing-ratings.md").cells
    shown, folder = [], tmp_path / "out"
    monkeypatch.setattr(session, "display", lambda bundle, **_: shown.append(bundle[MIME_TYPE]))
    monkeypatch.setattr(style, "render", lambda figure: ("", b""))
    monkeypatch.setenv(OUTPUT_VARIABLE, str(folder))

    def run(data, *, full=False, **parameters):
        shown.clear()
        for name, value in (parameters := parameters | {"data": data}).items():
            if isinstance(value, pd.DataFrame):
                parameters[name] = tmp_path / f"{name}.parquet"
                value.to_parquet(parameters[name])
        names, skipped = {"In": []}, {"report-only" if full else "teaching", "book-only"}
        for cell in cells:
            tags = set(cell.metadata.get("tags", ()))
            if cell.cell_type == "code" and not tags & skipped:
                names["In"].append(cell.source)
                exec(cell.source, names)
                if "parameters" in tags:
                    names |= {name: str(value) for name, value in parameters.items()}
        last = {item["kind"]: item for item in shown}
        text = unescape(" ".join(item.get("markdown", "") for item in shown))
        assert not {"nan", "None", "<NA>"} & set(re.split(r"[ ,.%()]", text))
        assert [item["kind"] for item in shown if item.get("main")] in MAIN_PAIRS
        return SimpleNamespace(
            text=text,
            findings=unescape(last["findings"]["markdown"]),
            everything=repr(shown) + "".join(path.read_text() for path in folder.rglob("*.csv")),
            folder=folder,
            **{part: last["results"]["results"][part] for part in ("values", "excluded")},
            table=lambda name: pd.read_csv(folder / f"tables/{name}.csv"),
        )

    yield run
    session._NOTEBOOK_SETTINGS.close()
