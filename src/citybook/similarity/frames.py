"""Validate the frames and options that the library is given."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.common.errors import InputError, listing
from citybook.inputs.columns import require_columns
from citybook.inputs.numbers import CENSUS_CODES


def names_in(names: Sequence[str] | None) -> list[str]:
    """Column names, each once. A lone name stands for a list of one."""
    return (
        [names] if isinstance(names, str) else list(dict.fromkeys([] if names is None else names))
    )


def numbers_in(
    table: pd.DataFrame, names: Sequence[str] | None = None, where: str = "The table"
) -> pd.DataFrame:
    """The columns as floats, with the Census's codes for "no estimate" as missing."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{where} should be a DataFrame, with a column for each variable.")
    require_columns(table.columns, [] if names is None else names, where)
    whole = names is None or list(names) == list(table.columns)
    chosen = pd.DataFrame(table if whole else table[names])
    if chosen.columns.has_duplicates:
        repeated = listing(chosen.columns[chosen.columns.duplicated()].unique())
        raise InputError(f"{where} has more than one column named {repeated}. Rename one.")
    for name in [name for name, kind in chosen.dtypes.items() if kind.kind not in "biuf"]:
        numbers = pd.to_numeric(chosen[name].astype(object), errors="coerce")
        if len(words := chosen[name][numbers.isna() & chosen[name].notna()]):
            raise InputError(
                f'{where}: column "{name}" should hold numbers, but holds "{words.iloc[0]}". '
                "Convert it, leave it out, or make it the index."
            )
        chosen[name] = numbers
    values = chosen.astype(float).to_numpy()
    low, high = (extreme.reduce(values, axis=None, initial=0) for extreme in (np.fmin, np.fmax))
    if np.isinf([low, high]).any():
        name = chosen.columns[np.isinf(values).any(axis=0)][0]
        raise InputError(f'{where}: column "{name}" has infinite values. Make them missing.')
    if low <= max(CENSUS_CODES):
        values = np.where(np.isin(values, CENSUS_CODES), np.nan, values)
    return pd.DataFrame(values, chosen.index, chosen.columns, copy=False)


def weights_for(table: pd.DataFrame, row_weights: pd.Series | None) -> Floats:
    """A positive weight for each row: 1 unless given."""
    if row_weights is None:
        return np.ones(len(table))
    weights = for_each_row(table, row_weights, "row_weights").to_numpy(float)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError('"row_weights" should be a positive number for every row.')
    return weights


def for_each_row(table: pd.DataFrame, values: pd.Series, name: str) -> pd.Series:
    """A series in the order of the table's rows."""
    if isinstance(values, pd.Series) and values.index.equals(table.index):
        return values
    is_lookup = isinstance(values, pd.Series) and values.index.is_unique
    if is_lookup and table.index.isin(values.index).all():
        return values.reindex(table.index)
    raise InputError(f'"{name}" should be a Series with the same index as the table.')


def evenly(total: int, most: int) -> Integers:
    """The positions of all of so many rows, or of `most` spread evenly among them."""
    return np.linspace(0, total - 1, min(most, total)).astype(int)


def squared_distances(some: Floats, others: Floats) -> Floats:
    """Between each of some complete rows (down) and each of the others (across)."""
    squares = some @ (-2 * others.T)
    squares += np.sum(some**2, axis=1)[:, None]
    squares += np.sum(others**2, axis=1)
    return np.maximum(squares, 0, out=squares)


def uninformative(table: pd.DataFrame) -> dict[str, str]:
    """The columns that cannot tell one row from another, each with the reason."""
    values = table.to_numpy()
    low = np.fmin.reduce(values, axis=0, initial=np.inf)
    high = np.fmax.reduce(values, axis=0, initial=-np.inf)
    # Interpolating one value leaves copies that differ in their last digits.
    flat = high - low <= 1e-9 * np.maximum(np.abs(low), np.abs(high))
    reasons = np.where(low > high, "empty", "constant")
    return dict(zip(table.columns[flat], reasons[flat].tolist(), strict=True))


def require_variation(table: pd.DataFrame, left_out: dict[str, str]) -> None:
    if len(left_out) == table.shape[1]:
        raise InputError(
            "No variable differs from one row to another, so there is nothing to compare. "
            + (f"These are constant or empty: {listing(left_out)}." if left_out else "")
        )
