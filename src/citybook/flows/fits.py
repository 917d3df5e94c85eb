"""What every fitted model of flows can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaln, xlogy

from citybook.common.arrays import Floats
from citybook.common.distributions import NegativeBinomial
from citybook.common.errors import InputError
from citybook.common.results import Result, coefficient_table
from citybook.common.validation import check_choice, check_integer, check_seed
from citybook.flows.design import CONSTANT, Ends, PairSample
from citybook.flows.dispersion import estimate_size
from citybook.flows.effects import Mask
from citybook.flows.newton import Newton
from citybook.flows.separation import Separation

# Far out, where a mean is all but zero, the normal approximation would allow absurd draws.
_LARGEST_LOG_ERROR = 4.0
_FAMILIES = ("poisson", "negative_binomial")


@dataclass(frozen=True, eq=False, repr=False)
class FlowFit(Result, ABC):
    """`refit(table)` fits the same model to another table."""

    coefficients: pd.DataFrame
    covariance: pd.DataFrame
    refit: Callable[..., FlowFit]
    sample: PairSample

    @property
    def excluded(self) -> dict[str, int]:
        """Rows that were left out of the fit, by reason."""
        return self.sample.excluded

    @property
    def scales(self) -> pd.DataFrame:
        """The `mean` and the sample standard deviation, `sd`, of each term over the usable rows."""
        terms = pd.Index(self.sample.design.terms, name="term")
        sd = self.sample.scale * self.sample.columns.any(axis=1)
        return pd.DataFrame({"mean": self.sample.centre, "sd": sd}, terms)

    @property
    def standardised(self) -> pd.DataFrame:
        """The coefficients and their errors for a change of one standard deviation in each term."""
        slopes = self.coefficients.drop(index=CONSTANT, errors="ignore")
        return slopes.mul(self.scales["sd"], axis=0)

    def predict(self, table: pd.DataFrame, *, exposure: str | None = None) -> pd.Series:
        """The expected count of each row: missing where the model has no basis for one.

        `exposure` names a column to use in place of the one that the model was fitted with.
        """
        design = self.sample.design
        ends = design.ends(table)
        columns = self.sample.standardise(design.columns(table, ends))
        expected = self._rate(ends, columns) * design.exposures(table, exposure)
        return pd.Series(expected, table.index, name="predicted")

    def simulate(self, draws: int = 100, *, seed: int = 0) -> pd.DataFrame:
        """Replicates of the usable rows' counts, one in each column.

        Each draws the parameters from their sampling distribution, and then the outcomes.
        """
        check_integer("draws", draws, least=1, most=max(int(2e8 / len(self.sample.count)), 1))
        order = np.argsort(self.sample.position)
        replicates = self._replicates(draws, np.random.default_rng(check_seed(seed)))
        return pd.DataFrame(replicates.T[order], self.sample.index[self.sample.position[order]])

    def _facts(self) -> dict[str, object]:
        ends = self.sample.ends
        sizes = map(len, (ends.origin, ends.origins, ends.destinations))
        return dict(zip(("pairs", "origins", "destinations"), sizes, strict=True))

    @abstractmethod
    def _rate(self, ends: Ends, columns: Floats) -> Floats:
        """The expected count per unit of exposure, given standardised terms."""

    @abstractmethod
    def _replicates(self, draws: int, generator: np.random.Generator) -> Floats:
        """Draws by rows of the sample."""


@dataclass(frozen=True, eq=False, repr=False)
class CountFit(FlowFit):
    """A model of the logarithm of the mean, solved on the rows of the sample that are `kept`.

    `size` is the negative binomial's k, in the variance mu + mu² / k. A Poisson's is infinite.
    """

    separation: Separation
    kept: Mask
    solution: Newton
    size: float

    @property
    def converged(self) -> bool:
        """Whether the solver reached the maximum."""
        return self.solution.converged

    @property
    @abstractmethod
    def parameters(self) -> float:
        """How many free parameters the means have."""

    @cached_property
    def log_likelihood(self) -> float:
        """Of the counts, at the fitted means and size."""
        return self._log_likelihood(self.solution.mean)

    @property
    def aic(self) -> float:
        """Akaike's criterion: twice the number of parameters, less twice the log likelihood."""
        return 2 * (self.parameters + bool(np.isfinite(self.size)) - self.log_likelihood)

    @cached_property
    def deviance(self) -> float:
        """Twice the log likelihood by which it falls short of a perfect fit."""
        return 2 * (self._log_likelihood(self.solution.count) - self.log_likelihood)

    @property
    def dispersion(self) -> float:
        """Pearson's statistic per degree of freedom: near 1 if the model's variance is right."""
        count, mean = self.solution.count, self.solution.mean
        variance = np.maximum(mean + mean**2 / self.size, 1e-200)
        freedom = len(count) - self.parameters
        return float(((count - mean) ** 2 / variance).sum() / freedom) if freedom > 0 else np.nan

    @property
    def collinear(self) -> list[str]:
        """Terms that repeat what the effects and the earlier terms say. They get no estimate."""
        return self._terms(self.separation.collinear)

    @property
    def separating(self) -> list[str]:
        """Terms that pick out only zeros, so that their coefficients would be infinite."""
        return self._terms(self.separation.separating)

    @cached_property
    def separated(self) -> pd.Index:
        """The rows that were set aside with a prediction of zero."""
        return self.sample.index[np.sort(self.sample.position[~self.kept])]

    def decay_curve(self, distances: ArrayLike, *, reference: float) -> pd.Series:
        """Expected trips at each distance, as a multiple of those at the `reference` distance."""
        return self.decay_table(distances, reference=reference)["ratio"].rename(None)

    def decay_table(self, distances: ArrayLike, *, reference: float) -> pd.DataFrame:
        """The same `ratio`, with its 90% interval from `lower` to `upper`."""
        decay = self.sample.design.decay
        if decay is None:
            raise InputError('The model has no decay: fit it with a column for "distance".')
        points = np.append(np.asarray(distances, float), reference)
        terms = np.array(decay.columns(points))
        terms = terms[:, :-1] - terms[:, -1:]
        slopes = self.coefficients.loc[decay.terms, "estimate"].fillna(0).to_numpy()
        covariance = self.covariance.reindex(decay.terms, columns=decay.terms, fill_value=0)
        error = np.sqrt(np.abs((terms * (covariance.to_numpy() @ terms)).sum(axis=0)))
        table = coefficient_table(slopes @ terms, error, pd.Index(points[:-1], name=decay.column))
        ratios = np.exp(table.drop(columns="std_error").clip(upper=300))
        return ratios.rename(columns={"estimate": "ratio"})

    def _log_likelihood(self, mean: Floats) -> float:
        count = self.solution.count
        if np.isinf(self.size):
            return float((xlogy(count, mean) - mean - gammaln(count + 1)).sum())
        return float(NegativeBinomial(mean, np.array(self.size)).log_probability(count).sum())

    def _facts(self) -> dict[str, object]:
        return super()._facts() | {"size": self.size, "converged": self.converged}

    def _terms(self, chosen: Mask) -> list[str]:
        return [term for term, yes in zip(self.sample.design.terms, chosen, strict=True) if yes]

    def _replicates(self, draws: int, generator: np.random.Generator) -> Floats:
        replicates = np.zeros((draws, len(self.kept)))
        errors = self.solution.draw_log_means(draws, self.size, generator)
        for replicate, error in zip(replicates, errors, strict=True):
            mean = self.solution.mean * np.exp(np.minimum(error, _LARGEST_LOG_ERROR))
            if np.isfinite(self.size):
                mean *= generator.gamma(self.size, 1 / self.size, len(mean))
            replicate[self.kept] = generator.poisson(mean)
        return replicates


def size_of(solution: Newton, family: str) -> float:
    """The size of the counts' distribution about a fitted mean."""
    poisson = check_choice("family", family, _FAMILIES) == "poisson"
    return np.inf if poisson else estimate_size(solution)
