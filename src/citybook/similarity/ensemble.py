"""Distances between rows that may have gaps, under an ensemble of truncations, and their skill."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.validation import check_integer, check_seed
from citybook.inputs.columns import require_columns
from citybook.similarity.frames import numbers_in, weights_for
from citybook.similarity.posterior import Posterior
from citybook.similarity.ppca import PPCA, enough_components, posteriors, refit

MAX_PAIRS = 50_000_000
MAX_MEMBERS = 2_000
_MOST_DISTANCES = 50_000  # at once, so that they stay in the cache


@dataclass(frozen=True)
class Ensemble:
    """The choices of each member: how many components it keeps, and its random numbers.

    The rows of `projection` turn variables into scores, weighted and whitened as asked.
    `variances` are those of the components before any whitening. `target_model` fills the
    targets' gaps, and `model` those of the sites.
    """

    model: PPCA
    target_model: PPCA
    projection: Floats
    variances: Floats
    kept: Integers
    seed: int
    whiten: bool
    weights: dict[str, float]

    @property
    def fewest(self) -> int:
        """The fewest components that a member can keep."""
        return enough_components(self.variances)

    def rescore(self, sites: pd.DataFrame, targets: pd.DataFrame) -> Twins:
        """`score_twins` for other rows, with this ensemble's model and options."""
        weights = {name: self.weights.get(name, 1) for name in self.model.mean.index}
        return score_twins(
            self.model,
            sites,
            targets,
            members=len(self.kept),
            whiten=self.whiten,
            weights=weights,
            target_model=self.target_model,
            seed=self.seed,
        )

    def draws(self, stream: int, rows: int = 1) -> Floats:
        """Centred rows drawn from the model, by member, variable and row.

        Each `stream` is independent of the others, so that sites and targets do not err alike.
        """
        loadings = self.model.loadings.to_numpy()
        random = np.random.default_rng([self.seed, stream])
        components = random.normal(size=(len(self.kept), loadings.shape[1], rows))
        noise = random.normal(size=(len(self.kept), len(loadings), rows))
        return loadings @ components + np.sqrt(self.model.noise_variance) * noise

    def scores(self, table: pd.DataFrame, draws: Floats) -> Floats:
        """Each member's scores for a few rows, by member, row and component."""
        scores = np.full((len(draws), len(table), len(self.projection)), np.nan)
        for posterior in posteriors(self.model, table):
            rows = posterior.block.rows
            own = draws if draws.shape[2] == 1 else draws[:, :, rows]
            completed = posterior.completed()
            for member, draw in enumerate(own):
                scores[member, rows] = (completed + posterior.surprise(draw)).T @ self.projection.T
        return scores

    def beliefs(self, rows: Posterior) -> tuple[Floats, Floats]:
        """By component and row: the expected score, and the running total of its variance."""
        centres = self.projection @ rows.completed()
        return centres, np.broadcast_to(rows.doubt(self.projection).cumsum(axis=0), centres.shape)

    def score(self, sites: tuple[Floats, Floats], targets: tuple[Floats, Floats]) -> Floats:
        """The fair score by site and target, from the `beliefs` about each.

        A distance grows with the components kept, so the members need no sorting, and those that
        keep the same number share one square root.
        """
        shares = np.bincount(np.sort(self.kept) - 1, _fair_weights(len(self.kept)))
        squares, score = np.zeros((2, sites[0].shape[1], targets[0].shape[1]))
        for component, share in enumerate(shares):
            squares += (sites[0][component, :, None] - targets[0][component]) ** 2
            if share:
                doubt = sites[1][component, :, None] + targets[1][component]
                score += share * np.sqrt(squares + doubt)
        return score


@dataclass(frozen=True)
class Twins:
    """How like each site each target is.

    `skill` has a row for each target and a column for each site: 1 for a perfect twin, 0 for one
    no closer than the average target, and missing for an empty row. `baseline` is each site's
    score against that average. `sites` and `targets` are the rows that were compared.
    """

    skill: pd.DataFrame
    baseline: pd.Series
    sites: pd.DataFrame
    targets: pd.DataFrame
    ensemble: Ensemble

    @property
    def distance(self) -> pd.DataFrame:
        """The score `S`, laid out as `skill` is. Unlike skill, it can be compared between sites."""
        return (1 - self.skill) * self.baseline.to_numpy()


def fair_score(distances: ArrayLike) -> Floats:
    """The fair ranked probability score (Ferro 2014) of an ensemble of distances, against zero.

        S = mean(d) - sum_k sum_l |d[k] - d[l]| / (2 K (K - 1))

    The `K` members lie along the last axis. `S` is also the mean, over all pairs of members, of
    the smaller distance, which one sort gives.

    >>> float(fair_score([1.0, 3.0]))
    1.0
    """
    ordered = np.array(distances, float, order="C", ndmin=1)
    members = ordered.shape[-1]
    if members < 2:
        raise InputError("The fair score needs at least two members along the last axis.")
    ordered.sort()
    return ordered @ _fair_weights(members)


def _fair_weights(members: int) -> Floats:
    """The share of the pairs in which the smallest member is the smaller, then the next, and on."""
    return np.arange(members - 1, -1, -1) / (members * (members - 1) / 2)


def score_twins(
    model: PPCA,
    sites: pd.DataFrame,
    targets: pd.DataFrame,
    *,
    members: int = 100,
    whiten: bool = False,
    weights: Mapping[str, float] | None = None,
    row_weights: pd.Series | None = None,
    target_model: PPCA | None = None,
    seed: int = 0,
) -> Twins:
    """Score every target as a twin of every site. Both are on the scale that `model` was fitted on.

    Each member projects the rows on the eigenvectors of the model's covariance, keeps a random
    number of them (from enough for 90% of the variance to all) and measures distances. Where rows
    have gaps, it takes the root of the expected squared distance, so that a gap's variance counts
    against the row. `fair_score` reduces the members' distances to a score `S`, and

        skill = 1 - S(target) / S(average target)

    `whiten` gives each component the same variance. `weights` multiplies the squared differences
    of the variables that it names. `row_weights` says how much each target counts in the average.

    A gap should make a target look like other targets, not like the sites. So `target_model` fills
    the targets' gaps. By default it is `model` refitted to them, if there are 30 or more.

    >>> from citybook.similarity import fit_ppca
    >>> table = pd.DataFrame({"age": [-2, -1, 3]})
    >>> score_twins(fit_ppca(table), table.head(1), table).skill[0].tolist()
    [1.0, 0.5, -1.5]
    """
    ensemble = draw_ensemble(model, members=members, whiten=whiten, weights=weights, seed=seed)
    variables = list(model.mean.index)
    sites = sites.to_frame().T if isinstance(sites, pd.Series) else sites
    sites = numbers_in(sites, variables, "The table of sites")
    targets = numbers_in(targets, variables, "The table of targets")
    _require_room(sites, targets, members)
    counts = weights_for(targets, row_weights)
    target_model = target_model.only(variables) if target_model else refit(model, targets, counts)
    ensemble = replace(ensemble, target_model=target_model)
    known = np.full((2, len(variables), len(sites)), np.nan)
    for posterior in posteriors(model, sites):
        known[:, :, posterior.block.rows] = ensemble.beliefs(posterior)
    score = np.full((len(sites), len(targets)), np.nan)
    total, count = np.zeros(len(variables)), 0.0
    for posterior in posteriors(target_model, targets):
        rows = posterior.block.rows
        total, count = total + posterior.completed() @ counts[rows], count + counts[rows].sum()
        step, beliefs = max(1, _MOST_DISTANCES // len(rows)), ensemble.beliefs(posterior)
        for some in (slice(first, first + step) for first in range(0, len(sites), step)):
            score[some, rows] = ensemble.score((known[0][:, some], known[1][:, some]), beliefs)
    if not count:
        raise InputError("The table of targets has no row with a value.")
    [average] = posteriors(model, pd.DataFrame([total / count], columns=variables))
    baseline = ensemble.score((known[0], known[1]), ensemble.beliefs(average))
    # Equal rows can differ by rounding. That must not part copies, nor decide the skill of a
    # perfect twin when the site is itself the average target.
    negligible = 1e-12 * (1 if whiten else np.sqrt(ensemble.variances[0]))
    score[score < negligible] = 0
    baseline = np.maximum(baseline, negligible)
    score /= baseline
    skill = np.subtract(1, score, out=score).round(12, out=score)
    return Twins(
        pd.DataFrame(skill.T, targets.index, sites.index, copy=False),
        pd.Series(baseline[:, 0], sites.index),
        sites,
        targets,
        ensemble,
    )


def draw_ensemble(
    model: PPCA, *, members: int, whiten: bool, weights: Mapping[str, float] | None, seed: int
) -> Ensemble:
    check_integer("members", members, least=2, most=MAX_MEMBERS)
    check_seed(seed)
    given = {} if weights is None else dict(weights)
    require_columns([*model.mean.index, *model.left_out], given, "The model")
    importance = np.array([given.get(name, 1) for name in model.mean.index], float)
    if not (np.isfinite(importance) & (importance > 0)).all():
        raise InputError('"weights" should be above zero. To ignore a variable, leave it out.')
    stretch = np.diag(np.sqrt(importance))
    fitted = stretch @ model.covariance.to_numpy() @ stretch
    # Beyond its components the model gives every direction the same variance. A trace of the
    # sample covariance breaks that tie, so that the order of the columns does not matter.
    sample = stretch @ model.sample_covariance.to_numpy() @ stretch
    axes = np.linalg.eigh(fitted + 1e-6 * sample)[1][:, ::-1]
    variances = np.einsum("ik,ij,jk->k", axes, fitted, axes)
    projection = axes.T @ stretch / (np.sqrt(variances)[:, None] if whiten else 1)
    random = np.random.default_rng([seed, 0])
    kept = random.integers(enough_components(variances), len(variances), members, endpoint=True)
    return Ensemble(model, model, projection, variances, kept, seed, whiten, given)


def _require_room(sites: pd.DataFrame, targets: pd.DataFrame, members: int) -> None:
    if sites.empty:
        raise InputError("The table of sites has no rows.")
    most = MAX_PAIRS // max(len(targets), members * sites.shape[1])
    if len(sites) > most:
        raise InputError(
            f"There are {len(sites):,} sites, and the limit with {len(targets):,} targets and "
            f'{members:,} members is {most:,}. Give fewer sites at a time, or lower "zoom".'
        )
