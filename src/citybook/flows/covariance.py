"""Standard errors: from the model, robust to a wrong variance, and clustered."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError
from citybook.common.results import coefficient_table
from citybook.flows.design import CONSTANT, PairSample
from citybook.flows.effects import Mask
from citybook.inputs.columns import require_columns


def cluster_codes(
    table: pd.DataFrame, cluster: str | Sequence[str] | None, position: Integers
) -> list[Integers]:
    """The cluster of each chosen row, in each of at most two columns."""
    names = [] if cluster is None else [cluster] if isinstance(cluster, str) else list(cluster)
    require_columns(table.columns, names, "The table")
    if len(names) > 2:
        raise InputError(f"Errors can be clustered on one column or two, not {len(names)}.")
    codes = [pd.factorize(table[name].iloc[position])[0] for name in names]
    for name, code in zip(names, codes, strict=True):
        if (code < 0).any():
            raise InputError(f'Column "{name}" has missing values, so it cannot name clusters.')
    return codes


def sandwiches(
    bread: Floats, scores: Floats, clusters: Sequence[Integers] = ()
) -> dict[str, Floats]:
    """Covariances by kind, from the model's own (B) and each row's score (S).

    The robust one is B S S' B, known as HC0. The clustered one sums the scores within clusters
    first, and is multiplied by G / (G - 1) for G clusters. With two columns of clusters it is
    the sum for each, less that for their intersection, and G is the smaller number.
    """
    kinds = {"model": bread, "robust": bread @ (scores @ scores.T) @ bread}
    if clusters:
        meat = sum(_clustered(scores, codes) for codes in clusters)
        if len(clusters) == 2:
            both = pd.factorize(clusters[0] * (clusters[1].max() + 1) + clusters[1])[0]
            # The difference can have negative variances, which are raised to zero.
            variances, axes = np.linalg.eigh(meat - _clustered(scores, both))
            meat = axes * np.maximum(variances, 0) @ axes.T
        groups = min(codes.max() + 1 for codes in clusters)
        correction = groups / (groups - 1) if groups > 1 else np.nan
        kinds["clustered"] = bread @ meat @ bread * correction
    return kinds


def _clustered(scores: Floats, codes: Integers) -> Floats:
    sums = np.array([np.bincount(codes, score) for score in scores]).reshape(-1, codes.max() + 1)
    return sums @ sums.T


def tabulate(
    sample: PairSample, estimable: Mask, slopes: Floats, covariances: dict[str, Floats]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Coefficients in the input's units, and the last of the covariances, which gives `std_error`.

    `slopes` are those of the standardised terms that are `estimable`, after the constant if there
    is one. Any other term gets a row of missing values.
    """
    terms = [term for term, kept in zip(sample.design.terms, estimable, strict=True) if kept]
    constant = [CONSTANT] * (len(slopes) - len(terms))
    scale = sample.scale[estimable]
    to_units = np.diag(np.concatenate([np.ones(len(constant)), 1 / scale]))
    if constant:
        to_units[0, 1:] = -sample.centre[estimable] / scale
    errors = {}
    for kind, standardised in covariances.items():
        covariance = to_units @ standardised @ to_units.T
        errors[f"{kind}_std_error"] = error = np.sqrt(np.abs(np.diag(covariance)))
    table = coefficient_table(to_units @ slopes, error, [*constant, *terms]).assign(**errors)
    every_term = pd.Index([*constant, *sample.design.terms], name="term")
    return table.reindex(every_term), pd.DataFrame(covariance, table.index, table.index)
