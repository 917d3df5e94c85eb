import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logsumexp

from citybook import InputError
from citybook.ratings import crossed, fit_ratings, fit_selection

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "ordinal/answers.json").read_bytes())


@pytest.fixture(scope="module")
def insteval():
    return pd.read_parquet(HERE / "../../data/insteval/insteval.parquet")


@pytest.mark.parametrize("name", ANSWERS)
def test_agrees_with_clmm_and_glmmtmb(name):
    answer = ANSWERS[name]
    table = pd.read_csv(HERE / "ordinal/stars.csv")
    fit = fit_ratings(table, answer["formula"], **answer["options"])
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(answer["log_likelihood"], abs=1e-3)
    spreads = {"who": 0, "what": 0} | answer["spreads"]
    assert {"who": fit.rater_sd, "what": fit.item_sd} == pytest.approx(spreads, abs=2e-3)
    assert list(fit.thresholds) == pytest.approx(answer["thresholds"], abs=2e-3)
    assert fit.coefficients.loc["x", "estimate"] == pytest.approx(answer["slope"], abs=1e-3)
    assert fit.coefficients.loc["x", "std_error"] == pytest.approx(answer["std_error"], rel=0.02)
    if "item_errors" in answer:
        # Ours add the second-order terms, without which intervals are too narrow.
        assert (fit.items["std_error"] / answer["item_errors"]).between(1, 1.1).all()


@pytest.mark.parametrize(
    ("outcome", "expected", "thresholds"),
    [
        ("I(stars >= 4)", (0.4761, 0.7964, -0.1362, -46414.52), []),
        ("stars", (0.4989, 0.7912, -0.1379, -110478.30), [-2.2436, -1.0271, 0.1608, 1.4149]),
    ],
    ids=["glmmTMB", "clmm"],
)
def test_insteval_agrees_with_r(insteval, outcome, expected, thresholds):
    fit = fit_ratings(insteval, f"{outcome} ~ service", "student", item="lecturer")
    slope = fit.coefficients.loc["service[T.yes]", "estimate"]
    assert (fit.rater_sd, fit.item_sd, slope) == pytest.approx(expected[:3], abs=1e-3)
    assert fit.log_likelihood == pytest.approx(expected[3], abs=0.01)
    assert list(fit.thresholds) == pytest.approx(thresholds, abs=1e-3)


def test_a_small_spread_is_not_mistaken_for_zero(insteval):
    case = pd.read_csv(HERE / "cases/rater-spread.csv.gz")
    assert fit_ratings(case, "good ~ 1", "rater").rater_sd == pytest.approx(0.44, abs=0.005)
    fit = fit_ratings(insteval, "I(stars >= 4) ~ 1", "student")
    assert fit.rater_sd == pytest.approx(0.414, abs=1e-3)


def drawn_settings(seed):
    random = np.random.default_rng([seed, 7])
    steps = random.choice([2, 2, 3, 5])
    cuts = np.sort(random.uniform(-1.5, 2.5) + np.arange(steps - 1))
    sds = random.choice([0, 0.1, 0.2, 0.3, 0.4, 0.7, 1.2, 2], 2)
    raters = random.choice([12, 40, 120])
    rows = raters * random.choice([4, 10, 25])
    return {"rows": rows, "raters": raters, "sds": sds, "cuts": cuts, "seed": seed}


def log_chance(y, logits, cuts):
    """The textbook probability of each rating, at each column of logits."""
    ends = np.concatenate([[-np.inf], cuts, [np.inf]])
    return np.log(expit(ends[y + 1, None] - logits) - expit(ends[y, None] - logits) + 1e-300)


def sweep(quick, slow):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, slow))]


@pytest.mark.parametrize("seed", sweep(6, 50))
def test_raters_alone_reach_an_independent_maximum(make_stars, seed):
    table = make_stars(items=1, **drawn_settings(seed))
    fit = fit_ratings(table, "y ~ x", "who")
    y, x = pd.factorize(table["y"], sort=True)[0], table[["x"]].to_numpy()
    z, by_rater = np.linspace(-6, 6, 121), pd.get_dummies(table["who"]).to_numpy(float).T

    def loss(theta):
        logs = by_rater @ log_chance(y, theta[0] * x + theta[1] * z, np.sort(theta[2:]))
        return -logsumexp(logs + stats.norm.logpdf(z) + np.log(0.1), axis=1).sum()

    best = optimize.minimize(loss, [0, 0.5, *range(y.max())], method="L-BFGS-B")
    assert fit.converged and fit.log_likelihood == pytest.approx(-best.fun, abs=5e-3)
    assert fit.rater_sd == pytest.approx(abs(best.x[1]), abs=0.03)


@pytest.mark.parametrize("seed", sweep(4, 40))
def test_crossed_fits_are_the_maximum_of_a_dense_laplace(make_stars, seed):
    settings = drawn_settings(seed) | {"rows": 300, "raters": (10, 40)[seed % 2]}
    table = make_stars(items=20, **settings)
    shares, options = np.eye(20)[table["what"]], {"item": "what"}
    if seed % 3 == 0:
        lengths = shares + np.random.default_rng(seed).poisson(0.15, shares.shape)
        routes = pd.DataFrame(lengths).stack().rename_axis(["row", "item"])
        options = {"routes": routes.reset_index(name="length")}
        shares = lengths / lengths.sum(axis=1, keepdims=True)
    fit = fit_ratings(table, "y ~ x", "who", **options)
    y, people = pd.factorize(table["y"], sort=True)[0], pd.get_dummies(table["who"]).to_numpy()

    def laplace(theta):
        z = np.hstack([theta[1] * people, theta[2] * shares])
        ends, b = np.concatenate([[-np.inf], theta[3:], [np.inf]]), np.zeros(z.shape[1])
        for damping in [0.3] * 10 + [1] * 8:
            logits = theta[0] * table["x"].to_numpy() + z @ b
            upper, lower = expit(ends[y + 1] - logits), expit(ends[y] - logits)
            hessian = np.eye(len(b)) + z.T * (upper * (1 - upper) + lower * (1 - lower)) @ z
            b = b + damping * np.linalg.solve(hessian, (upper + lower - 1) @ z - b)
        return np.log(upper - lower).sum() - b @ b / 2 - np.linalg.slogdet(hessian)[1] / 2

    found = fit.coefficients["estimate"]
    cuts = [-found["Intercept"]] if fit.event else fit.thresholds
    theta = np.array([found["x"], fit.rater_sd, fit.item_sd, *cuts])
    assert fit.converged and fit.log_likelihood == pytest.approx(laplace(theta), abs=1e-3)
    moves = [size * unit for unit in np.eye(len(theta)) for size in (-0.02, 0.02, 0.3)]
    assert max(laplace(theta + move) for move in moves) < laplace(theta) + 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("cuts", [(1.5,), (0,), (-2, -1, 0, 1.5)])
def test_intervals_for_items_cover_nine_in_ten(make_stars, cuts):
    hits = []
    for seed in range(200, 224):
        sizes = [(1500, 300, 100), (4000, 100, 80), (6000, 1500, 150)][seed % 3]
        table = make_stars(*sizes, sds=[(0.5, 0.5), (1.2, 0.9)][seed % 2], cuts=cuts, seed=seed)
        items = fit_ratings(table, "y ~ x", "who", item="what").items
        truth = table.groupby("what")["quality"].first()
        hits.extend(truth.between(items["lower"], items["upper"]))
    print(f"coverage {np.mean(hits):.1%}")
    assert 0.87 <= np.mean(hits) <= 0.93


def test_intervals_keep_a_width_when_the_likeliest_spread_is_zero():
    table = pd.DataFrame({"y": [0, 0, 1] * 40, "what": np.repeat(range(20), 6)})
    fit = fit_ratings(table, "y ~ 1", item="what")
    assert fit.item_sd == 0 and fit.items["std_error"].between(0.15, 0.5).all()


def test_an_item_is_a_route_of_one_segment_and_only_shares_matter(make_stars):
    table = make_stars().set_axis([f"ride {n}" for n in range(900)])
    halves = pd.DataFrame({"row": table.index, "item": table["what"], "length": table["who"] + 1})
    routes = pd.concat([halves, halves]).iloc[::-1]
    by_item = fit_ratings(table, "y ~ x", "who", item="what")
    by_route = fit_ratings(table, "y ~ x", "who", routes=routes)
    pd.testing.assert_frame_equal(by_route.items, by_item.items, check_names=False)
    pd.testing.assert_series_equal(by_route.predict(table, routes=routes), by_item.predict(table))


def test_unrated_items_keep_the_prior_and_rows_without_a_route_are_counted(make_stars):
    table = make_stars()
    routes = pd.DataFrame({"row": table.index, "item": table["what"], "length": 1.0})[5:]
    table["y"] = table["y"].mask(table["what"] == 3)
    fit = fit_ratings(table, "y ~ 1", routes=routes)
    assert fit.excluded == {
        "no rating": table["y"].isna().sum(),
        "no route": table["y"][:5].count(),
    }
    prior = list(fit.items.loc[3, ["estimate", "std_error", "ratings"]])
    assert prior == pytest.approx([0, fit.item_sd, 0], rel=0.2)


def test_a_new_rater_of_a_new_item_gets_the_average_over_both(make_stars):
    fit = fit_ratings(make_stars(), "y ~ x", "who", item="what")
    new = pd.DataFrame({"x": 1.0, "who": [-1, None], "what": [999, None]})
    felt = stats.norm(fit.coefficients.loc["x", "estimate"], np.hypot(fit.rater_sd, fit.item_sd))
    below = [felt.expect(lambda logit, c=cut: expit(c - logit)) for cut in fit.thresholds]
    shares = np.diff([0, *below, 1])
    assert fit.predict_shares(new).to_numpy() == pytest.approx(np.array([shares, shares]), abs=5e-3)
    assert list(fit.predict(new)) == pytest.approx([shares @ np.arange(1, 6)] * 2, abs=0.01)


def test_ordered_words_are_a_scale(make_stars):
    table, words = make_stars(), ["awful", "bad", "fair", "good", "fine"]
    worded = table.assign(y=pd.Categorical.from_codes(table["y"] - 1, words, ordered=True))
    fits = [fit_ratings(t, "y ~ x") for t in (table, worded)]
    pd.testing.assert_series_equal(fits[0].thresholds, fits[1].thresholds)
    with pytest.raises(InputError, match="order is unknown"):
        fit_ratings(worded.astype({"y": str}), "y ~ x", ordinal=True)


def test_fits_pickle_and_describe_themselves(make_stars, ratings):
    stars = make_stars()
    for fit, table in (
        (fit_ratings(stars, "y ~ cr(x, df=3) + cyclic(x)", "who", item="what"), stars),
        (fit_ratings(ratings, "y ~ `x` + group", "who"), ratings),
        (fit_selection(ratings, "y ~ x"), ratings),
    ):
        copy = pickle.loads(pickle.dumps(fit))
        assert copy.predict(table).notna().all() and copy.predict(table).equals(fit.predict(table))
        assert list(fit.summary()) == ["estimate", "std_error", "lower", "upper"]
        assert repr(fit).count("\n") < 10 and "<table" in fit._repr_html_()


ONE_ROUTE = pd.DataFrame({"row": [0, 1], "item": "a", "length": [1, -1]})


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x ~ 1", {}, "from 2 to 21"),
        ("y ~ x", {"ordinal": False}, 'Set "threshold"'),
        ("y ~ x", {"item": "waht"}, 'Did you mean "what"'),
        ("y ~ x", {"item": "x"}, "no item has more than one rating"),
        ("y ~ x", {"item": "who", "rater": "who"}, "rater's column"),
        ("y ~ x", {"item": "what", "nodes": 9}, "at most 1"),
        ("y ~ x", {"routes": ONE_ROUTE}, 'zero or more .first: row "1"'),
        ("y ~ x", {"routes": ONE_ROUTE[["row", "item"]]}, 'no column "length"'),
        ("y ~ x", {"routes": ONE_ROUTE.assign(row="z", length=1)}, "index of the table"),
    ],
)
def test_bad_input_is_explained(make_stars, formula, options, message):
    with pytest.raises(InputError, match=message):
        fit_ratings(make_stars(), formula, **options)


def test_the_limit_applies_to_the_smaller_side(make_stars, monkeypatch):
    monkeypatch.setattr(crossed, "MOST_ITEMS", 20)
    assert fit_ratings(make_stars(raters=15), "y ~ x", "who", item="what").converged
    with pytest.raises(InputError, match="limit is 20"):
        fit_ratings(make_stars(), "y ~ x", "who", item="what")
