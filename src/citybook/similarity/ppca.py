"""Probabilistic principal component analysis of a table with gaps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError, listing
from citybook.common.results import Result, coefficient_table
from citybook.common.validation import check_choice, check_integer, check_number, check_seed
from citybook.inputs.columns import require_columns
from citybook.similarity import em
from citybook.similarity.frames import (
    evenly,
    numbers_in,
    require_variation,
    uninformative,
    weights_for,
)
from citybook.similarity.posterior import Parameters, Posterior, blocks

EXPLAINED = 0.9
MAX_COMPONENTS = 100
_FEWEST_TO_REFIT, _MOST_TO_REFIT = 30, 5_000


@dataclass(frozen=True, repr=False)
class PPCA(Result):
    """The fitted model `x = μ + W z + ε`, with `z ~ N(0, I)` and `ε ~ N(0, σ² I)`.

    `mean` is μ, `loadings` is W and `noise_variance` is σ². `axes` are W's columns scaled to unit
    length, and `variances` the variance along each. `history` holds the log-likelihood of the
    observed entries at the start and after each iteration. `sample_covariance` is taken over the
    rows that have both variables. `left_out` names the constant and empty columns, and
    `counts` has the number of values of each of the others.
    """

    mean: pd.Series
    loadings: pd.DataFrame
    noise_variance: float
    axes: pd.DataFrame
    variances: pd.Series
    sample_covariance: pd.DataFrame
    history: pd.Series
    converged: bool
    counts: pd.Series
    left_out: dict[str, str]
    excluded: dict[str, int]

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of the observed entries at the fitted parameters."""
        return float(self.history.iloc[-1])

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of the variables under the model, `W W' + σ² I`."""
        return self.loadings @ self.loadings.T + self.noise_variance * np.eye(len(self.mean))

    @property
    def coefficients(self) -> pd.DataFrame:
        """The means, each with the standard error that its own observed values would give."""
        errors = np.sqrt(np.diag(self.covariance) / self.counts)
        return coefficient_table(self.mean, errors, self.mean.index.rename("variable"))

    def only(self, variables: Sequence[str]) -> PPCA:
        """The same model of some of its variables, for scoring twins without the others."""
        rest = list(variables)
        require_columns(self.mean.index, rest, "The model")
        loadings, sample = self.loadings.loc[rest], self.sample_covariance.loc[rest, rest]
        return replace(self, mean=self.mean[rest], loadings=loadings, sample_covariance=sample)

    def _facts(self) -> Mapping[str, object]:
        facts = {"components": len(self.variances), "noise variance": self.noise_variance}
        return facts | {"log-likelihood": self.log_likelihood, "converged": self.converged}

    def impute(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with each gap filled by its mean given the rest of its row.

        Observed values, columns that the model does not have, and empty rows stay as they are.
        """
        completed = self._completed(table)
        if table.columns.equals(completed.columns):
            return completed
        filled = table.copy()
        filled[completed.columns] = completed
        return filled

    def transform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each row's unwhitened scores: its imputed values, centred and projected on `axes`.

        A row with gaps is scored from what it has. An empty row has no score.
        """
        return (self._completed(table) - self.mean) @ self.axes

    def _completed(self, table: pd.DataFrame) -> pd.DataFrame:
        beliefs = posteriors(self, table)
        completed = np.full((len(self.mean), len(table)), np.nan)
        for posterior in beliefs:
            completed[:, posterior.block.rows] = posterior.completed()
        return pd.DataFrame(completed.T, table.index, self.mean.index, copy=False)


def fit_ppca(
    table: pd.DataFrame,
    *,
    n_components: int | None = None,
    seed: int = 0,
    row_weights: pd.Series | None = None,
    start: Literal["covariance", "random"] = "covariance",
    tolerance: float = 1e-6,
    max_iterations: int = 1000,
) -> PPCA:
    """Fit probabilistic PCA by EM on the observed entries (Ilin and Raiko 2010).

    Columns are centred but not scaled, so standardise those in different units with
    `fit_scaling`. `n_components` must be fewer than the columns that vary; by default it is the
    fewest that explain 90% of the variance. `row_weights` says how much each row counts.

    EM starts from the principal components of the pairwise covariances or, with `start="random"`,
    from loadings drawn with `seed`. It stops when an iteration adds less than `tolerance` to the
    log-likelihood per observed entry.

    >>> table = pd.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 4, 6, 8, None]})
    >>> round(float(fit_ppca(table).impute(table).loc[4, "b"]))
    10
    """
    values = numbers_in(table)
    weights, left_out = weights_for(table, row_weights), uninformative(values)
    require_variation(values, left_out)
    check_seed(seed)
    check_choice("start", start, ("covariance", "random"))
    check_number("tolerance", tolerance, least=0)
    check_integer("max_iterations", max_iterations, least=0)
    values = values.drop(columns=list(left_out)) if left_out else values
    if n_components is not None:
        _require_fewer(n_components, values.shape[1], left_out)
    rows = em.WeightedRows(list(blocks(values.to_numpy())), weights)
    if n_components is None:
        spectrum = np.linalg.eigvalsh(rows.covariance)[::-1]
        n_components = min(enough_components(spectrum), values.shape[1] - 1, MAX_COMPONENTS)
    first = (
        em.random_start(rows, n_components, seed)
        if start == "random"
        else em.principal_start(rows, n_components)
    )
    fitted, history, converged = em.maximise(
        rows, first, tolerance=tolerance, max_iterations=max_iterations
    )
    # The likelihood fixes W only up to a rotation, so turn it to the principal axes.
    axes, lengths, _ = np.linalg.svd(fitted.loadings, full_matrices=False)
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(n_components)])
    names = pd.Index([f"PC{k + 1}" for k in range(n_components)], dtype="str")
    empty = len(values) - sum(len(block.rows) for block in rows.blocks)
    return PPCA(
        mean=pd.Series(rows.centre + fitted.mean, values.columns),
        loadings=pd.DataFrame(axes * lengths, values.columns, names),
        noise_variance=float(fitted.noise_variance),
        axes=pd.DataFrame(axes, values.columns, names),
        variances=pd.Series(lengths**2 + fitted.noise_variance, names),
        sample_covariance=pd.DataFrame(rows.covariance, values.columns, values.columns),
        history=pd.Series(history, name="log_likelihood").rename_axis("iteration"),
        converged=converged,
        counts=pd.Series(rows.counts, values.columns),
        left_out=left_out,
        excluded={"rows with no values": empty} if empty else {},
    )


def refit(model: PPCA, table: pd.DataFrame, row_weights: Floats) -> PPCA:
    """The model for these rows in particular, if they have gaps and are enough to learn from.

    Made-up rows with the old model's mean and covariance count as one more row. They supply what
    the table cannot, such as a variable that it lacks.
    """
    size, gaps = len(model.mean), table.isna().to_numpy()
    if len(table) < _FEWEST_TO_REFIT or not (gaps.any(axis=1) & ~gaps.all(axis=1)).any():
        return model
    variances, axes = np.linalg.eigh(model.covariance)
    steps, some = (axes * np.sqrt(size * np.abs(variances))).T, evenly(len(table), _MOST_TO_REFIT)
    rows = np.vstack([table.to_numpy()[some], model.mean.to_numpy() + np.vstack([steps, -steps])])
    weights = np.append(row_weights[some] / row_weights[some].mean(), np.full(2 * size, 0.5 / size))
    return fit_ppca(
        pd.DataFrame(rows, columns=table.columns),
        n_components=min(len(model.variances), size - 1),
        row_weights=pd.Series(weights),
        tolerance=1e-4,
    )


def posteriors(model: PPCA, table: pd.DataFrame) -> Iterator[Posterior]:
    """The posterior of each block of the table's rows, leaving out the empty rows."""
    values = numbers_in(table, list(model.mean.index)).to_numpy()
    parameters = Parameters(model.mean.to_numpy(), model.loadings.to_numpy(), model.noise_variance)
    return (Posterior(block, parameters) for block in blocks(values))


def enough_components(variances: Floats) -> int:
    """The fewest of these variances, largest first, that make up 90% of their total."""
    return int(np.argmax(np.cumsum(variances) >= EXPLAINED * variances.sum())) + 1


def _require_fewer(components: int, variables: int, left_out: dict[str, str]) -> None:
    check_integer("n_components", components, least=1, most=MAX_COMPONENTS)
    if components >= variables:
        unusable = f" ({listing(left_out)} do not)" if left_out else ""
        raise InputError(
            f"PPCA needs fewer components than variables, but {components} were asked for and "
            f"{variables} of the columns vary{unusable}. Ask for fewer, or leave the number unset."
        )
