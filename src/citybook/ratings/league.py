"""The league table of items or streets, in the ratings' own units."""

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.ratings.regression import REACH, RatingsFit, item_shares
from citybook.ratings.sensitivity import mean_range
from citybook.ratings.study import RatingStudy


def rank_items(study: RatingStudy, fit: RatingsFit, *, odds_factor: float = 4) -> pd.DataFrame:
    """A row for each item of a fit to the study's table, from the highest `score` down.

    The score is the mean rating that the item would get from the same raters, in the same
    conditions, as every other. `low` and `high` are its 90% interval, and `typical` is the average
    item's score. `average` is the plain mean of its `ratings`, which its share `unrated` could move
    from `average_low` to `average_high`. The main `reason` why the score is not the plain mean
    is its "raters", its "conditions", "few" ratings (perhaps because many are "unrated"), or a mix
    of ratings whose "shape" the model does not expect.

    `verdict` is "above" or "below" if the interval leaves out the average item. It is "neighbours"
    or "raters" for an item that has enough ratings, but shares too many with those to be told apart
    from them. Otherwise it is "few" if its ratings say less than the prior does, or else "unclear".

    >>> from citybook import ratings
    >>> columns = ratings.RatingColumns(rater="rider", item="driver")
    >>> study = ratings.plan_study(ratings.read_ratings(ratings.simulate_drivers(), columns))
    >>> fit = ratings.fit_ratings(study.table, "y ~ 1", "rater", item="item")
    >>> rank_items(study, fit)["verdict"].iloc[[0, -1]].tolist()
    ['above', 'below']
    """
    if fit.items.empty or study.ratings.items is None:
        raise InputError("There is nothing to rank. Fit the ratings with item= or routes=.")
    named = study.ratings.items["name"]
    ids = fit.items.index.union(named.index).rename("item")
    league = pd.DataFrame({"name": named.reindex(ids).fillna(ids.to_series())}, ids)
    league = league.join(_scores(fit)).join(_averages(study, odds_factor))
    league = league.fillna({"verdict": "few", "ratings": 0}).astype({"ratings": int})
    league["reason"] = _reasons(league, study.table["y"].isna().mean())
    league = league.drop(columns=["by_raters", "by_conditions", "shrinkage"])
    league = league.join(fit.items.drop(columns="ratings"))
    league = league.sort_values(["score", "ratings"], ascending=False, kind="stable")
    for place, name, column in ((0, "rank", "score"), (9, "average_rank", "average")):
        ranks = league[column].round(9).rank(ascending=False, method="min")
        league.insert(place, name, ranks.astype("Int64"))
    return league


def _reasons(league: pd.DataFrame, usually_unrated: float) -> pd.Series:
    """The largest part of each move from the plain average to the score."""
    move = league["score"] - league["average"]
    parts = pd.DataFrame({"raters": league["by_raters"], "conditions": league["by_conditions"]})
    parts["rest"] = move - parts["raters"] - parts["conditions"]
    largest = parts.mul(np.sign(move), axis=0).dropna().idxmax(axis=1).reindex(league.index)
    # The rest is put down to few ratings only if shrinkage is strong enough to explain much of it.
    pull = league["shrinkage"] * (league["average"] - league["typical"])
    few = np.where(league["unrated"] > usually_unrated + 0.1, "unrated", "few")
    rest = np.where(pull.abs() > parts["rest"].abs() / 3, few, "shape")
    return largest.mask(largest == "rest", rest)


def _scores(fit: RatingsFit) -> pd.DataFrame:
    sample, solution, count = fit._sample, fit._solution, len(fit._fitted_items)
    assert sample.shares is not None
    point, own = solution.point, slice(-count, None)
    effect, (alone, with_raters) = point.means[own], point.variances[:2, own]
    variance = solution.item_doubt(against_mean=True)
    margin, lead = REACH * np.sqrt(variance.clip(0)), effect - effect.mean()
    half = solution.items.spread**2 / 2
    is_mixed = (alone < half) & (variance > half)
    tests = {
        "raters": is_mixed & ((with_raters > half) | (fit.item is not None)) & bool(fit.rater),
        "neighbours": is_mixed & (fit.item is None),
        "above": lead > margin,
        "below": lead < -margin,
        "few": alone > half,
    }
    uses = sample.shares.sign()
    offsets = [solution.logits(sample.matrix), np.zeros(len(sample.rows))]
    if sample.raters is not None:
        offsets[1] = solution.raters.at(sample.raters)[0]
    conditions, raters = ((o - o.mean()) @ uses / uses.sum(axis=0) for o in offsets)
    effects = [effect, effect - margin, effect + margin, np.full(count, effect.mean())]
    *means, if_raters, if_both = fit._mean_with(
        [*effects, effect + raters, effect + raters + conditions], "item"
    )
    columns = dict(zip(["score", "low", "high", "typical"], means, strict=True))
    columns["verdict"] = np.select(list(tests.values()), list(tests), "unclear")
    columns |= {"by_raters": means[0] - if_raters, "by_conditions": if_raters - if_both}
    columns["shrinkage"] = alone / (2 * half)
    return pd.DataFrame(columns, fit._fitted_items)


def _averages(study: RatingStudy, odds_factor: float) -> pd.DataFrame:
    shares, ids = item_shares(study.table, study.table.get("item"), study.routes)
    y, scale, uses = (
        study.table["y"].to_numpy(),
        np.array(study.ratings.coding.scale),
        shares.sign(),
    )
    counts = np.transpose([(y == value) @ uses for value in scale])
    ratings, unrated = counts.sum(axis=1), np.isnan(y) @ uses
    with np.errstate(invalid="ignore"):
        low, high = mean_range(counts, unrated, scale, odds_factor)
        means = {"average": counts @ scale / ratings, "average_low": low, "average_high": high}
        shares_unrated = unrated / (ratings + unrated)
    return pd.DataFrame({"ratings": ratings, **means, "unrated": shares_unrated}, ids)
