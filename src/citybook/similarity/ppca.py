"""Probabilistic principal component analysis of a table with gaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError, listing
from citybook.similarity import em
from citybook.similarity.frames import (
    numbers_in,
    require_variation,
    require_whole,
    uninformative,
    weights_for,
)
from citybook.similarity.posterior import Parameters, Posterior, blocks

EXPLAINED = 0.9
MAX_COMPONENTS = 100


@dataclass(frozen=True)
class PPCA:
    """The fitted model `x = μ + W z + ε`, with `z ~ N(0, I)` and `ε ~ N(0, σ² I)`.

    `mean` is μ, `loadings` is W and `noise_variance` is σ². `axes` are W's columns scaled to unit
    length, and `variances` the variance along each. `history` holds the log-likelihood of the
    observed `entries` at the start and after each iteration. `sample_covariance` is taken over the
    rows that have both variables. `left_out` names the constant and empty columns.
    """

    mean: pd.Series
    loadings: pd.DataFrame
    noise_variance: float
    axes: pd.DataFrame
    variances: pd.Series
    sample_covariance: pd.DataFrame
    history: pd.Series
    converged: bool
    entries: float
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
    """
    values = numbers_in(table)
    weights, left_out = weights_for(table, row_weights), uninformative(values)
    require_variation(values, left_out)
    require_whole(seed, "seed", least=0)
    if start not in ("covariance", "random"):
        raise InputError(f'"start" should be "covariance" or "random", not {start!r}.')
    values = values.drop(columns=list(left_out)) if left_out else values
    if n_components is not None:
        _require_fewer(n_components, values.shape[1], left_out)
    rows = em.Rows(list(blocks(values.to_numpy())), weights)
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
        entries=float(rows.counts.sum()),
        left_out=left_out,
        excluded={"rows with no values": empty} if empty else {},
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
    require_whole(components, "n_components", least=1)
    if components > MAX_COMPONENTS:
        raise InputError(f"The limit is {MAX_COMPONENTS} components, not {components}.")
    if components >= variables:
        unusable = f" ({listing(left_out)} do not)" if left_out else ""
        raise InputError(
            f"PPCA needs fewer components than variables, but {components} were asked for and "
            f"{variables} of the columns vary{unusable}. Ask for fewer, or leave the number unset."
        )
