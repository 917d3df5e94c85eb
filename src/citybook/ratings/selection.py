"""`fit_selection`: ratings that go missing depending on their value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.errors import InputError
from citybook.common.results import Result
from citybook.common.validation import check_integer, check_number
from citybook.ratings.formulas import TermDesign, complete_rows
from citybook.ratings.logistic import Basis
from citybook.ratings.model import Effects, RatedSample, Solution, solve
from citybook.ratings.newton import Point, covariance
from citybook.ratings.profile import (
    CRITICAL_DROP,
    LARGEST_EFFECT,
    ProfileSearch,
    profile_table,
    share_of_events,
)
from citybook.ratings.regression import NORMAL_95
from citybook.ratings.selection_likelihood import EFFECT, RATING, TALLY
from citybook.ratings.selection_problem import SelectionProblem, pose


@dataclass(frozen=True, repr=False)
class SelectionFit(Result):
    """A fitted model of the ratings and of their absence.

    `maximum` says what was found: "interior", a proper maximum; "boundary", a likelihood that
    keeps rising as γ goes to infinity; or "flat", one that does not depend on γ. Only an interior
    maximum is an estimate. Otherwise the coefficients, `effect`, `share` and its interval are
    NaN, and `profile` is what the data have to say.

    `coefficients` are those of the rating and `missingness_coefficients` those of the log odds
    that it is missing, with errors from the observed information. `effect` is γ. `share` is the
    share of all rows, rated or not, with y = 1, and `share_interval` its 95% interval, which
    follows the profile where there is one. `effect_interval` spans the values of γ that a 5% test
    cannot reject, and may be infinite.

    `profile` is indexed by γ, and has the best `log_likelihood` there, the `share` and its
    `std_error`. Rows that are not `fitted` are interpolated. `coefficient_profile` has the rating's
    coefficients at each fitted γ. Both are empty unless γ is a single free number.

    With raters, `rater_sd` and `missingness_sd` are the spreads of their two intercepts, and
    `correlation` is the correlation between them.
    """

    coefficients: pd.DataFrame
    missingness_coefficients: pd.DataFrame
    log_likelihood: float
    maximum: str
    converged: bool
    effect: float
    effect_interval: tuple[float, float]
    share: float
    share_interval: tuple[float, float]
    rater_sd: float
    missingness_sd: float
    correlation: float
    rows: int
    event: list[str]
    excluded: dict[str, int]
    profile: pd.DataFrame
    coefficient_profile: pd.DataFrame
    _design: TermDesign
    _basis: Basis
    _solution: Solution

    def predict(self, table: pd.DataFrame) -> pd.Series:
        """P(y = 1) for each row, whether or not it will be rated, averaged over all raters.

        It is NaN where a predictor is missing, and everywhere if the maximum is no estimate.
        """
        keep, _ = complete_rows(table, self._design.columns)
        chances = np.full(len(table), np.nan)
        if keep.any() and self.maximum == "interior":
            terms = self._design.matrix(table[keep])
            found = self._solution.chances(
                self._solution.logits(terms @ self._basis.transform), None
            )
            chances[keep] = np.where(self._basis.spans(terms), found[:, 0], np.nan)
        return pd.Series(chances, table.index, name="probability")

    def _facts(self) -> dict[str, object]:
        return {"rows": self.rows, "maximum": self.maximum, "γ": self.effect, "share": self.share}

    def share_at(self, effect: float) -> tuple[float, float, float]:
        """The share of events if γ has this value, and its lower and upper 95% limits."""
        profile = self._profile()
        share, error = (
            np.interp(effect, profile.index, profile[c]) for c in ("share", "std_error")
        )
        return float(share), *_limits(share, error)

    def tipping_point(self, share: float) -> float:
        """The γ at which the share of events reaches `share`, or NaN if none does."""
        curve = self._profile()["share"].cummax()
        return float(np.interp(share, curve, curve.index, left=np.nan, right=np.nan))

    def peaks(self) -> list[float]:
        """Each finite γ at which the profile has a peak, highest first. EM may stop at any."""
        heights = self._profile()["log_likelihood"]
        # A ripple that the interpolation could have made is not a peak.
        found = [
            effect
            for effect in heights.index[
                (heights > heights.shift(1)) & (heights > heights.shift(-1))
            ]
            if heights[effect] - max(heights.loc[:effect].min(), heights.loc[effect:].min()) > 0.05
        ]
        return sorted(found, key=heights.get, reverse=True)

    def _profile(self) -> pd.DataFrame:
        if self.profile.empty:
            raise InputError(
                "There is no profile unless the outcome is one free term of missingness."
            )
        return self.profile


def fit_selection(
    table: pd.DataFrame,
    formula: str,
    missingness: str | None = None,
    *,
    rater: str | None = None,
    effect: float | None = None,
    nodes: tuple[int, int] | None = None,
) -> SelectionFit:
    """Fit the ratings and their absence together, by maximum likelihood.

        logit P(y = 1) = xβ + u,    logit P(no rating) = zα + γy + v

    The unrated rows are those whose outcome is missing. `missingness` is the right side of the
    second formula, and may name the outcome; by default it has the first's terms and the outcome.
    The likelihood can have several peaks, so it is first traced over γ, and Newton's method then
    climbs the highest. Pass `effect` to hold γ at a value of your own instead.

    Without `rater` there is no u or v. With it, each rater has a correlated normal pair of them,
    integrated out on a grid of `nodes`: by default the coarsest that is good to about 0.05.

    >>> from citybook.ratings import simulate_example
    >>> fit = fit_selection(simulate_example(2000, seed=3), "y ~ x", "x + y")
    >>> fit.maximum, fit.effect_interval[0] < 0.4 < fit.effect_interval[1]
    ('interior', True)
    """
    problem = pose(table, formula, missingness, rater)
    search, start = _search(problem, nodes)
    points: list[Point] = []
    if effect is not None:
        effect = check_number("effect", effect)
        if not problem.has_one_effect:
            raise InputError("effect needs the outcome as one term of missingness.")
        at_random, _ = search.climb(start, hold_effect=True, tolerance=1e-2)
        point, converged = search.climb(search.moved(at_random, effect), hold_effect=True)
        maximum = "interior"
    elif problem.has_one_effect:
        points = search.trace(start)
        point, maximum, converged = search.summit(points)
    else:
        point, converged = search.climb(start, hold_effect=False)
        maximum = _kind_of_maximum(problem, search, point)

    is_estimate = maximum == "interior"
    spread = covariance(point, search.free(len(start), hold_effect=effect is not None))
    rating, absence = problem.coefficients(point.parameters, spread, blank=not is_estimate)
    share, error = share_of_events(point, spread, search.tally, len(problem.rows))
    estimates = np.where(is_estimate, [share, point.parameters[search.effect]], np.nan)
    sd, shared, own = point.parameters[-3:] if rater is not None else np.zeros(3)
    habit = np.hypot(shared, own)
    correlation = np.sign(sd) * shared / habit if min(abs(sd), habit) > 1e-2 else np.nan
    spreads = np.where(is_estimate, [abs(sd), habit, correlation], np.nan)

    profile = paths = pd.DataFrame()
    effect_interval, share_interval = (np.nan, np.nan), _limits(estimates[0], error)
    if points:
        places = np.array([p.parameters[search.effect] for p in points])
        if is_estimate and np.abs(places - estimates[1]).min() > 1e-3:
            points.insert(int(places.searchsorted(estimates[1])), point)
        profile = profile_table(search, points, len(problem.rows))
        effect_interval, shares = _profile_intervals(profile, point.value)
        share_interval = shares if is_estimate else share_interval
        paths = _coefficient_profile(problem, search, points)
    return SelectionFit(
        coefficients=rating,
        missingness_coefficients=absence,
        log_likelihood=float(point.value),
        maximum=maximum,
        converged=converged,
        effect=float(estimates[1]) if problem.has_one_effect else np.nan,
        effect_interval=effect_interval,
        share=float(estimates[0]),
        share_interval=share_interval,
        rater_sd=float(spreads[0]),
        missingness_sd=float(spreads[1]),
        correlation=float(spreads[2]),
        rows=len(problem.rows),
        event=problem.event,
        excluded=problem.excluded,
        profile=profile,
        coefficient_profile=paths,
        _design=problem.design,
        _basis=problem.basis,
        _solution=Solution(point, point, converged, np.zeros(1), Effects(abs(sd), [0.0], [sd**2])),
    )


def _search(
    problem: SelectionProblem, nodes: tuple[int, int] | None
) -> tuple[ProfileSearch, np.ndarray]:
    rows, raters, start = problem.rows, problem.raters, problem.start.copy()
    tally = rows.slots[TALLY].start
    if raters is None:
        return ProfileSearch(rows.likelihood, tally - 1, tally), start
    from citybook.ratings.selection_raters import RaterLikelihood

    for count in nodes or ():
        check_integer("nodes", count, least=3, most=100)
    # Each half on its own gives a start from which the joint fit needs few steps.
    everything, sds = np.arange(len(rows)), []
    ratings = RatedSample(rows.rating, problem.events, raters, everything).subset(
        rows.known[0] == 0
    )
    plain = slice(rows.slots[RATING].stop, rows.slots[EFFECT].start)
    terms = np.ascontiguousarray(rows.absence[:, : plain.stop - plain.start])
    absences = RatedSample(terms, rows.known[0], raters, everything)
    for sample, slot in ((ratings, rows.slots[RATING]), (absences, plain)):
        solution = solve(sample, np.append(start[slot], 1.0), tolerance=0.1)
        start[slot] = solution.point.parameters[:-1]
        sds.append(max(solution.raters.spread, 0.1))
    likelihood = RaterLikelihood(rows, raters, problem.fingerprints())
    search = ProfileSearch(
        likelihood, tally - 1, tally, noise=0.1, tolerance=1e-6, rough=5e-3, is_fragile=True
    )
    start = np.append(start, [sds[0], 0.0, sds[1]])
    if nodes is None:
        # The integrand is least like a normal curve when γ is far from zero.
        likelihood.refine(start + 3.0 * (np.arange(len(start)) == search.effect))
    else:
        likelihood.use(nodes)
    return search, start


def _kind_of_maximum(problem: SelectionProblem, search: ProfileSearch, point: Point) -> str:
    """For a model in which the outcome has no term, or several, and so has no single profile."""
    effects = problem.rows.slots[EFFECT]
    if np.abs(problem.rows.effect @ point.parameters[effects]).max() > 2 * LARGEST_EFFECT:
        return "boundary"
    spread = covariance(point, search.free(len(point.parameters), hold_effect=False))
    return "flat" if (spread.diagonal()[effects] > 1e4).any() else "interior"


def _limits(share: float, error: float) -> tuple[float, float]:
    low, high = np.clip([share - NORMAL_95 * error, share + NORMAL_95 * error], 0, 1)
    return float(low), float(high)


def _profile_intervals(
    profile: pd.DataFrame, top: float
) -> tuple[tuple[float, float], tuple[float, float]]:
    """At each γ, the share may stray by whatever of the critical drop γ has not used."""
    room = CRITICAL_DROP - (top - profile["log_likelihood"]).clip(lower=0)
    inside = profile[room >= min(0, room.max())]
    margin = np.sqrt(2 * room[inside.index].clip(lower=0)) * inside["std_error"]
    low = -np.inf if inside.index[0] == profile.index[0] else inside.index[0]
    high = np.inf if inside.index[-1] == profile.index[-1] else inside.index[-1]
    shares = np.clip([(inside["share"] - margin).min(), (inside["share"] + margin).max()], 0, 1)
    return (float(low), float(high)), (float(shares[0]), float(shares[1]))


def _coefficient_profile(
    problem: SelectionProblem, search: ProfileSearch, points: list[Point]
) -> pd.DataFrame:
    tables = {
        p.parameters[search.effect]: problem.coefficients(
            search.finished(p), search.held_covariance(p)
        )[0]
        for p in points
    }
    return pd.concat(tables, names=["effect"])
