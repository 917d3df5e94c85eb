import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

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
def tell(run_cells):
    def run(data, **options):
        told = run_cells("missing-ratings", data=data, **options)
        assert not {"nan", "None", "<NA>"} & set(re.split(r"[ ,.%()]", told.text))
        assert [item["kind"] for item in told.shown if item.get("main")] in MAIN_PAIRS
        tables = "".join(path.read_text() for path in told.folder.rglob("*.csv"))
        told.everything = repr(told.shown) + tables
        return told

    return run
