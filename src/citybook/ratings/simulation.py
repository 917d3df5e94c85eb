"""Simulated ratings: rides like those of Jones (2016), his small example, and rides on streets."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from citybook.common.resources import book_root
from citybook.common.validation import check_integer, check_seed
from citybook.ratings.logistic import chance_of

PUBLISHED_UNRATED, PUBLISHED_NEGATIVE, PUBLISHED_RIDER_SD = 0.447, 0.1088, 1.47
PUBLISHED_AUC = {1: 0.552, 2: 0.797, 3: 0.802, 4: 0.802, 5: 0.803, 6: 0.601}
PUBLISHED_COEFFICIENTS = {
    "log_length": -0.100,
    "temperature": 0.076,
    "wind": 0.014,
    "gust": 0.001,
    "rain": 0.012,
    "recent_rain": 0.016,
}

# The thesis gives no figure for the rest. They are our inventions.
TRUE_EFFECT = -1.0
_RIDER_SD = 1.4  # with their hours and habits, which model 2 omits, riders then differ by 1.47
_HABIT_SD = 0.8
_PEAK_SHARE, _ROUTE_SHARE = 0.14, 0.25  # of the variance between riders
_ROUTE_VARIATION = 0.3
_RUSH_HOUR_EFFECT = 0.55
_DAYS = 365
EXAMPLE_TRUTH = {"intercept": 0.0, "slope": 4.0}
STREET_SD = 2.0  # a ride covers many streets, so rides differ by far less than this


def simulate_rides(rides: int = 25_397, riders: int = 138, *, seed: int = 0) -> pd.DataFrame:
    """Simulate a year of rides, of which 44.7% are unrated and 10.88% of the rest are negative.

    Each rider has their own hours, usual route, harshness and habit of rating. Harsh riders tend
    to ride at peak hours. A negative ride has e⁻¹ times the odds of going unrated.

    An analyst would see `rider`, `start`, `log_length` and `temperature` (both standardised),
    `wind` and `gust` (mph), `rain` and `recent_rain` (tenths of an inch, that day and in the last
    four hours) and `negative` (1, 0 or missing). Only a simulation can also give `true_negative`,
    the rating of every ride, and `route_stress`, what its route adds to the log odds.

    >>> simulate_rides(1000, 10)["rider"].nunique()
    10
    """
    check_integer("riders", riders, least=2, most=check_integer("rides", rides, least=2))
    random = np.random.default_rng(check_seed(seed))
    activity = random.gamma(2.0, size=riders)
    extra = random.choice(riders, rides - riders, p=activity / activity.sum())
    rider = np.concatenate([np.arange(riders), extra])
    traits = (_standardised(trait)[rider] for trait in random.normal(size=(5, riders)))
    commuting, route, temper, habit, reach = traits

    day, hour = _times(random, rider, chance_of(2.2 * commuting))
    weather = _weather(random, day)
    log_length = _standardised(0.6 * reach + 0.8 * random.normal(size=rides))
    seen = pd.DataFrame({"log_length": log_length, **weather}).round(3)
    own = np.sqrt(_PEAK_SHARE) * commuting + np.sqrt(1 - _PEAK_SHARE - _ROUTE_SHARE) * temper
    route_stress = _RIDER_SD * np.sqrt(_ROUTE_SHARE) * route
    route_stress += _ROUTE_VARIATION * random.normal(size=rides)
    rush = (day % 7 < 5) * sum(np.exp(-(((hour - peak) / 1.5) ** 2) / 2) for peak in (8, 17.5))
    logit = sum(seen[name].to_numpy() * slope for name, slope in PUBLISHED_COEFFICIENTS.items())
    logit = logit + _RIDER_SD * own + route_stress + _RUSH_HOUR_EFFECT * rush
    chance, skip = _calibrated(logit, _HABIT_SD * habit)
    negative = (random.random(rides) < chance).astype(int)
    is_unrated = random.random(rides) < chance_of(skip + TRUE_EFFECT * negative)

    minutes = pd.to_timedelta((day * 24 * 60 + hour * 60).astype(int), unit="min")
    seen.insert(0, "start", pd.Timestamp("2015-01-05") + minutes)  # a Monday
    seen.insert(0, "rider", np.array([f"R{n + 1:03}" for n in range(riders)])[rider])
    seen["negative"] = np.where(is_unrated, np.nan, negative)
    seen["true_negative"], seen["route_stress"] = negative, route_stress.round(3)
    return seen.sort_values("start", kind="stable", ignore_index=True)


def simulate_example(rows: int = 1000, *, seed: int = 0) -> pd.DataFrame:
    """Jones's example. `y` is missing where unrated, and `true_y` never is.

    x ~ Normal(0, 1),    logit P(y = 1) = 4x,    logit P(no rating) = 0.3 + 0.4y

    >>> list(simulate_example(5))
    ['x', 'y', 'true_y']
    """
    x, truth, y = draw_example(
        np.random.default_rng(check_seed(seed)), check_integer("rows", rows, least=1)
    )
    return pd.DataFrame({"x": x, "y": y, "true_y": truth})


def draw_example(
    random: np.random.Generator, rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x = random.normal(size=rows)
    truth = (random.random(rows) < chance_of(EXAMPLE_TRUTH["slope"] * x)).astype(float)
    is_unrated = random.random(rows) < chance_of(0.3 + 0.4 * truth)
    return x, truth, np.where(is_unrated, np.nan, truth)


def simulate_drivers(rides: int = 1500, drivers: int = 60, *, seed: int = 0) -> pd.DataFrame:
    """Stars from riders who differ in harshness, and who mostly ride with a few local drivers.

    `quality` is the true effect of each row's `driver`. A fifth of the rides are unrated.

    >>> list(simulate_drivers())
    ['rider', 'driver', 'stars', 'quality']
    """
    random = np.random.default_rng(check_seed(seed))
    riders = check_integer("rides", rides, least=20) // 10
    activity = random.gamma(1.5, size=check_integer("drivers", drivers, least=2))
    local = random.choice(drivers, (riders, 4), p=activity / activity.sum())
    rider = random.integers(riders, size=rides)
    driver = local[rider, random.integers(4, size=rides)]
    quality = random.normal(0, 0.7, drivers)[driver]
    felt = quality + random.normal(0, 1.2, riders)[rider] + random.logistic(size=rides)
    stars = np.where(random.random(rides) < 0.2, np.nan, 1 + np.searchsorted([-3, -2, -1, 1], felt))
    names = [f"D{number + 1:02}" for number in driver]
    return pd.DataFrame({"rider": rider, "driver": names, "stars": stars, "quality": quality})


def simulate_commutes(
    rides: int = 20_000, riders: int = 400, *, street_sd: float = STREET_SD, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Simulate rides on central Helsinki's real streets. Gives the rides, routes and streets.

    Each rider has a home and three destinations, and takes one of a few short ways to each. A
    ride's log odds of being `negative` are its rider's harshness plus the mean true `stress` of its
    streets, by length. As in `simulate_rides`, a negative ride is less likely to go unrated.

    >>> rides, routes, streets = simulate_commutes(100, 5)
    >>> list(rides), list(routes)
    (['ride', 'rider', 'negative'], ['ride', 'street', 'length'])
    """
    import geopandas as gpd
    from scipy.sparse.csgraph import dijkstra

    check_integer("riders", riders, least=2, most=check_integer("rides", rides, least=2))
    random = np.random.default_rng(check_seed(seed))
    streets = gpd.read_parquet(book_root() / "data/helsinki/streets.parquet")
    lengths = streets.to_crs(streets.estimate_utm_crs()).length.to_numpy()
    ends = [line.coords[end] for end in (0, -1) for line in streets.geometry]
    start, end = pd.factorize(pd.Series(ends))[0].reshape(2, -1)
    junctions = max(start.max(), end.max()) + 1
    between, previous = np.zeros((2, 4, junctions, junctions), dtype=int)
    for way, costs in enumerate(lengths * random.lognormal(0, 0.4, (4, len(streets)))):
        for street in np.argsort(-costs):  # of two streets between the same junctions, the cheaper
            between[way, [start[street], end[street]], [end[street], start[street]]] = street + 1
        previous[way] = dijkstra(np.append(0, costs)[between[way]], return_predecessors=True)[1]

    places = random.random((riders, junctions)).argsort(axis=1)[:, :4]
    rider, ways = random.integers(riders, size=rides), random.integers(4, size=rides)
    home, here = places[rider, 0], places[rider, random.choice([1, 2, 3], rides, p=[0.6, 0.3, 0.1])]
    steps = []
    while len(going := np.flatnonzero(here != home)):
        back = previous[ways[going], home[going], here[going]]
        steps.append([going, between[ways[going], back, here[going]] - 1])
        here[going] = back
    ride, street = np.hstack(steps)
    stress, length = random.normal(0, street_sd, len(streets)), lengths[street]
    logit = np.bincount(ride, length * stress[street]) / np.bincount(ride, length)
    logit += random.normal(0, PUBLISHED_RIDER_SD, riders)[rider]
    chance, skip = _calibrated(logit, random.normal(0, _HABIT_SD, riders)[rider])
    negative = random.random(rides) < chance
    is_unrated = random.random(rides) < chance_of(skip + TRUE_EFFECT * negative)
    rated = {"rider": rider, "negative": np.where(is_unrated, np.nan, negative)}
    routes = {"ride": ride, "street": streets["street"].array[street], "length": length.round(1)}
    return (
        pd.DataFrame({"ride": np.arange(rides), **rated}),
        pd.DataFrame(routes).sort_values("ride", kind="stable", ignore_index=True),
        streets.assign(stress=stress),
    )


def commute_tables(_paths: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """The converter of the named data set `helsinki`."""
    return dict(zip(("data", "routes"), simulate_commutes(), strict=False))


def _times(
    random: np.random.Generator, rider: np.ndarray, commutes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A commute is on a weekday, near the rider's own hour. Other rides spread over the day."""
    size = len(rider)
    is_commute = random.random(size) < commutes
    weekday = np.where(is_commute, random.integers(5, size=size), random.integers(7, size=size))
    day = 7 * random.integers(_DAYS // 7, size=size) + weekday
    usual = random.normal([8, 17.5, 14], [0.6, 0.6, 2.0], (rider.max() + 1, 3))[rider]
    commute = usual[np.arange(size), random.integers(2, size=size)] + random.normal(0, 0.5, size)
    return day, np.where(is_commute, commute, usual[:, 2] + random.normal(0, 4, size)) % 24


def _weather(random: np.random.Generator, day: np.ndarray) -> dict[str, np.ndarray]:
    """Wet winters and dry summers, the same for everyone on a given day."""
    winter = np.cos(2 * np.pi * np.arange(_DAYS) / _DAYS)
    wind = random.gamma(3.5, 2.0, _DAYS)
    rain = (random.random(_DAYS) < 0.42 + 0.25 * winter) * random.gamma(0.8, 3.5, _DAYS)
    return {
        "temperature": _standardised((random.normal(0, 0.45, _DAYS) - winter)[day]),
        "wind": wind[day],
        "gust": (1.5 * wind + random.gamma(3.0, 2.5, _DAYS))[day],
        "rain": rain[day],
        "recent_rain": rain[day] * random.beta(0.5, 2.5, len(day)),
    }


def _calibrated(rating: np.ndarray, absence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve for the two intercepts that give the published shares, in expectation."""
    intercepts = np.array([-3.0, 0.0])
    wanted = _logit(np.array([PUBLISHED_NEGATIVE, PUBLISHED_UNRATED]))
    for _ in range(15):
        chance, skip = chance_of(rating + intercepts[0]), absence + intercepts[1]
        negative = (chance * chance_of(-skip - TRUE_EFFECT)).mean()
        rated = negative + ((1 - chance) * chance_of(-skip)).mean()
        intercepts += wanted - _logit(np.array([negative / rated, 1 - rated]))
    return chance, skip


def _logit(shares: np.ndarray) -> np.ndarray:
    return np.log(shares / (1 - shares))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1.0)
