"""The forecast for the candidates of a search, and verdicts on how far it can be trusted."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from citybook.common.verdicts import CoverageVerdict, GainVerdict, judge_coverage, judge_gain
from citybook.similarity.frames import evenly
from citybook.similarity.outcomes import FEWEST_SITES, OutcomeFit, fit_outcome, groups, r_squared
from citybook.similarity.search import TwinSearch, within

_MOST_TESTED = 5_000


@dataclass(frozen=True)
class ForecastVerdict:
    """How forecasts did on some `sites`, against the overall `mean` and a `ridge` regression."""

    sites: int
    r_squared: pd.Series
    typical_miss: pd.Series
    mean: GainVerdict
    ridge: GainVerdict
    coverage: CoverageVerdict

    @property
    def predicts(self) -> bool:
        """Whether the forecasts are better than the mean, by more than chance."""
        return self.mean.outcome == "better" and self.r_squared["predicted"] > 0


def judge_forecasts(tested: pd.DataFrame) -> ForecastVerdict:
    """Judge forecasts laid out as `OutcomeFit.held_out` is. Each group counts as one case.

    >>> from citybook.similarity import simulate_stores
    >>> stores = simulate_stores(100, signal=0)
    >>> judge_forecasts(fit_outcome(stores.iloc[:, :6], stores["sales"]).held_out).predicts
    False
    """
    scores = r_squared(tested)
    squares = tested[scores.index].sub(tested["actual"], axis=0) ** 2
    # The root keeps one group with a few huge outcomes from hiding a gain in all the others.
    losses = squares.groupby(tested["group"]).sum() ** 0.5
    inside = tested["actual"].between(tested["lower"], tested["upper"])
    # Neighbours miss together, so they are worth fewer independent cases.
    spread = ((inside - inside.mean()).groupby(tested["group"]).sum() ** 2).sum()
    cases = len(inside) * min(1, len(inside) * inside.var() / spread) if spread else len(inside)
    return ForecastVerdict(
        len(tested),
        scores,
        squares.mean() ** 0.5,
        judge_gain(losses["predicted"], losses["mean"]),
        judge_gain(losses["predicted"], losses["ridge"]),
        judge_coverage(inside.mean(), cases),
    )


@dataclass(frozen=True)
class TwinForecast:
    """A `fit` to the stores of a `search`, whose `held_out` rows are indexed by place."""

    search: TwinSearch
    fit: OutcomeFit

    @cached_property
    def verdict(self) -> ForecastVerdict:
        """The test on the stores themselves, each left out with its neighbours."""
        return judge_forecasts(self.fit.held_out)

    @cached_property
    def transfer(self) -> ForecastVerdict | None:
        """The test on another region's places, where enough have an outcome and are no store's."""
        target, stores = self.search.study.target, self.search.sites.stores
        about = target.places.about.dropna(subset="outcome")
        if stores is None or stores.source is target.source:
            return None
        if target.has_positions and stores.has_positions:
            about = about[~within(about, stores.about, self.fit.apart_km + 1e-3)]
        else:
            about = about[~about["place"].isin(stores.about["place"])]
        about = about.iloc[evenly(len(about), _MOST_TESTED)]
        if len(about) < FEWEST_SITES or about["outcome"].nunique() < 2:
            return None
        tested = self.fit.predict(self.search.twins.targets.loc[about.index])
        group = groups(len(about), about if target.has_positions else None, seed=0)
        return judge_forecasts(tested.assign(actual=about["outcome"], group=group).dropna())

    def at(self, rows: pd.Series) -> pd.DataFrame:
        """The outcome `predicted` at rows of the target, from `lower` to `upper`, and any `actual`.

        A place that is itself a store gets the forecast that was made without it.
        """
        target, stores = self.search.study.target, self.search.sites.stores
        table = self.fit.predict(self.search.twins.targets.loc[rows.unique()]).loc[rows]
        table = table[["predicted", "lower", "upper"]].set_axis(rows.index)
        places = target.about["place"][rows]
        if stores is not None and stores.source is target.source:
            table = (
                self.fit.held_out.reindex(places)[table.columns].set_axis(rows.index).fillna(table)
            )
        actual = target.places.about.set_index("place")["outcome"].reindex(places)
        return table.assign(actual=actual.to_numpy()) if actual.notna().any() else table


def forecast_outcome(search: TwinSearch) -> TwinForecast | None:
    """Learn the outcome from the stores. None if fewer than ten have one, or if it never varies.

    >>> from citybook.similarity import example_search
    >>> len(forecast_outcome(example_search()).fit.held_out)
    60
    """
    study, stores = search.study, search.sites.stores
    if stores is None:
        return None
    about = stores.about.set_index("place", drop=False)
    values = search.scaling.apply(stores.values).set_axis(about.index)
    known = about["outcome"].notna() & values.notna().any(axis=1)
    varied = about["outcome"][known].nunique() > 1 and (values[known].nunique() > 1).any()
    if known.sum() < FEWEST_SITES or not varied:
        return None
    fit = fit_outcome(
        values,
        about["outcome"],
        positions=about if stores.has_positions else None,
        apart_km=max(1, 2 * study.catchment_km, study.radius_km),  # two catchments then never meet
        seed=search.twins.ensemble.seed,
    )
    return TwinForecast(search, fit)
