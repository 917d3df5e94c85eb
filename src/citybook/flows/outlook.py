"""The period to come: a forecast for every pair, every place and the total, with intervals."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.validation import check_integer, check_number
from citybook.flows.backtests import Attempt, Backtester
from citybook.flows.dispersion import counts, interval
from citybook.flows.drift import ASSUMED_DRIFT
from citybook.flows.multilevel import MultilevelFit, fit_multilevel
from citybook.flows.network import Flows
from citybook.flows.record import Record
from citybook.flows.shares import Past

_FEWEST_BACKTESTS, _MOST_BACKTESTS = 3, 10
_PAIRS_TO_BACKTEST = 1_000_000  # in all the backtests together
_LONGEST_HORIZON = 3_660


@dataclass(frozen=True, eq=False, repr=False)
class FlowOutlook:
    """What `forecast_period` gives. Every interval, from `lower` to `upper`, is a 90% one.

    `pairs` is on the index of `Flows.pairs`, with the columns of `forecast_flows`, and `last`:
    the simple rule's forecast, which is the count in the latest spell of the same length.
    `places` has `forecast`, `lower`, `upper` and `last` for departures, the same after
    `arrivals_`, and a `status` of "open", "closed", "opening" or "no trips". `total` has the four.

    The period has so many `days` from `start`; both are None without dates. `drift` and
    `half_lives` (in days) are by "pair", "place" and "total". `basis` says where the drift comes
    from. `backtests` has a row for each, and `trend` says whether the total follows one.
    """

    pairs: pd.DataFrame
    places: pd.DataFrame
    total: pd.Series
    start: pd.Timestamp | None
    days: int | None
    drift: dict[str, float]
    basis: Literal["measured", "stated", "assumed"]
    half_lives: dict[str, float]
    trend: bool
    backtests: pd.DataFrame
    model: MultilevelFit

    def __repr__(self) -> str:
        forecast, lower, upper, _ = self.total
        return (
            f"FlowOutlook: {forecast:,.0f} trips ({lower:,.0f} to {upper:,.0f}), {self.basis} drift"
        )


def forecast_period(
    flows: Flows,
    *,
    horizon: int | None = None,
    distance: str | None = None,
    decay: str = "curved",
    drift: float | None = None,
    held_out: bool = False,
) -> FlowOutlook:
    """Forecast `horizon` days from the day after the record ends.

    The total, the places' shares of it and the pairs' shares are each a mean in which recent trips
    count for more. The pairs' are shrunk toward a multilevel model with this `distance` (by
    default the last) and `decay`, and balanced to the places'. Backtests inside the record choose
    how fast to forget, and measure the drift unless `drift` states it. Closed places get nothing.

    The default horizon is four weeks, or one if the record is under twelve, or one step of a
    record of monthly or yearly totals. A table with no dates is forecast for one more period.
    With `held_out`, it forecasts the second period from the first instead, as a test.

    >>> from citybook.flows import read_flows, simulate_trips
    >>> flows = read_flows(simulate_trips(8, days=28), count="count", distance="km")
    >>> outlook = forecast_period(flows, horizon=7)
    >>> f"{outlook.start:%d %B}", len(outlook.backtests), outlook.basis
    ('29 January', 3, 'measured')
    """
    if drift is not None:
        check_number("drift", drift, least=0, most=10)
    if held_out and not flows.can_test:
        raise InputError(
            'There is no second period with trips to hold out. Set "split" or "next_count".'
        )
    record = flows.record
    first_steps = flows.calendar.first_steps if flows.calendar else 1
    at = first_steps if held_out else len(record.days)
    future = record.days.iloc[at:] if held_out else _future(record, horizon)
    fit = partial(fit_multilevel, **flows.roles, **flows.shape(distance, decay))
    steps = max(round(future.sum() / record.days.median()), 1)
    window = min(steps, max(at // 3, 1))
    if record.daily and 7 < window < steps:
        window -= window % 7
    most = int(np.clip(_PAIRS_TO_BACKTEST // len(flows.pairs), _FEWEST_BACKTESTS, _MOST_BACKTESTS))
    backtester, rows = Backtester(window), []
    for start in range(at - window, window - 1, -window)[:most][::-1]:
        if record.totals[:start].any() and record.totals[start : start + window].any():
            rows.append(backtester.test(Past.of(record, start, flows.pairs, fit)))
    past = Past.of(record, at, flows.pairs, partial(fit, places=flows.described))
    made = backtester.attempt(past, future)
    basis: Literal["measured", "stated", "assumed"] = "measured"
    drifts = made.drift
    if drift is not None or np.isnan(drifts["pair"]):
        basis = "assumed" if drift is None else "stated"
        drifts = dict.fromkeys(drifts, ASSUMED_DRIFT if drift is None else drift)
    opening = flows.openings * held_out
    pairs = _pairs(made, drifts, opening).assign(last=past.last(steps, future.sum()))
    total = pairs["forecast"].sum()
    bounds = interval(counts(np.array([total]), drifts["total"] ** 2))
    return FlowOutlook(
        pairs.set_axis(flows.pairs.index),
        _places(made, drifts, opening, pairs).set_axis(flows.places.index),
        pd.Series(
            {"forecast": total, **{k: v[0] for k, v in bounds.items()}, "last": pairs["last"].sum()}
        ),
        future.index[0] if record.dated else None,
        int(future.sum()) if record.dated else None,
        drifts,
        basis,
        made.half_lives,
        made.volume.trend,
        pd.DataFrame(rows),
        past.model,
    )


def expected_drift(flows: Flows) -> float | None:
    """The drift to expect on a pair after the first period, if that period can show any.

    >>> from citybook.flows import read_flows, simulate_flows
    >>> expected_drift(read_flows(simulate_flows(8), count="count")) is None
    True
    """
    outlook = forecast_period(flows, held_out=flows.can_test)
    return outlook.drift["pair"] if outlook.basis == "measured" else None


def _future(record: Record, horizon: int | None) -> pd.Series:
    """The steps to forecast, with their lengths."""
    if not record.dated:
        if horizon is not None:
            raise InputError(
                'Parameter "horizon" is a number of days, so it needs dates. Set "time", or leave '
                "it out to forecast one more period of the same length."
            )
        return pd.Series(1, [len(record.days)])
    start = record.days.index[-1] + pd.Timedelta(days=int(record.days.iloc[-1]))
    if horizon is None:
        months = round(record.days.median() / 30.44)
        weeks = 4 if record.days.sum() >= 84 else 1
        horizon = (start + pd.DateOffset(months=months) - start).days or 7 * weeks
    check_integer("horizon", horizon, least=1, most=_LONGEST_HORIZON)
    return pd.Series(1, pd.date_range(start, periods=horizon))


def _pairs(made: Attempt, drifts: dict[str, float], opening: Floats) -> pd.DataFrame:
    """`opening` is the share of the period for which each place with no history will be open."""
    past, layout, total = made.past, made.past.record.layout, made.volume.total
    share, _, weight = made.pairs
    time = np.where(past.open, 1.0, opening * ~past.closed)
    time = np.minimum(time[layout.origin], time[layout.destination])
    model = total * past.modelled * np.where(time > 0, time, 1)
    if_open, unknown = np.where(past.live, total * share, model), np.zeros(len(time))
    unknown[past.live] = made.unknown(np.flatnonzero(past.live))
    if not past.live.all():
        unseen = past.model.uncertainty(past.table[~past.live]).to_numpy()
        unknown[~past.live] = np.nan_to_num(unseen) + 1 / past.model.size
    distribution = counts(if_open, unknown + drifts["pair"] ** 2)
    ends = {name: bound * (time > 0) for name, bound in interval(distribution).items()}
    rest = {"model": model, "weight": weight, "size": distribution.size, "if_open": if_open}
    return pd.DataFrame({"forecast": if_open * (time > 0)} | ends | rest)


def _places(
    made: Attempt, drifts: dict[str, float], opening: Floats, pairs: pd.DataFrame
) -> pd.DataFrame:
    past, layout = made.past, made.past.record.layout
    unknown = made.places.variance
    if (new := ~past.open & ~past.closed & (opening > 0)).any():
        ids = past.table["origin"].cat.categories
        effects = pd.concat([past.model.effects_of(ids, side) for side in (0, 1)])
        unknown = np.where(np.tile(new, 2), effects["variance"], unknown)
    mean = layout.totals(pairs["forecast"].to_numpy())
    ends = pd.DataFrame({"forecast": mean} | interval(counts(mean, unknown + drifts["place"] ** 2)))
    ends["last"] = layout.totals(pairs["last"].fillna(0).to_numpy())
    leaving, arriving = ends.iloc[: layout.origins], ends.iloc[layout.origins :]
    status = np.select([past.open, past.closed, new], ["open", "closed", "opening"], "no trips")
    return leaving.join(arriving.add_prefix("arrivals_").set_axis(leaving.index)).assign(
        status=status
    )
