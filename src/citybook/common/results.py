"""What every fitted model has in common: a summary, a short repr and a table of coefficients."""

from collections.abc import Mapping
from html import escape
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

LEVEL = 0.9
"""The share that every interval in the library is meant to cover."""

_ROWS_IN_REPR = 6


def coefficient_table(
    estimate: ArrayLike, std_error: ArrayLike, index: ArrayLike, *, level: float = LEVEL
) -> pd.DataFrame:
    """`estimate`, `std_error`, and the normal interval from `lower` to `upper`, by term."""
    terms = index if isinstance(index, pd.Index) else pd.Index(index, name="term")
    centre, error = np.asarray(estimate, float), np.asarray(std_error, float)
    margin = NormalDist().inv_cdf((1 + level) / 2) * error
    ends = {"lower": centre - margin, "upper": centre + margin}
    return pd.DataFrame({"estimate": centre, "std_error": error} | ends, terms)


class Result:
    """The base of every `fit_*` result. Each has `coefficients`, and pickles.

    Declare a subclass with `@dataclass(frozen=True, repr=False)`, and give it `_facts`.
    """

    def summary(self) -> pd.DataFrame:
        """Each term's `estimate`, `std_error` and 90% interval, from `lower` to `upper`."""
        table: pd.DataFrame = self.coefficients  # type: ignore[attr-defined]
        return table[["estimate", "std_error", "lower", "upper"]]

    def _facts(self) -> Mapping[str, object]:
        """The few figures that describe the fit as a whole, such as its rows."""
        return {}

    def _headline(self) -> str:
        facts = (
            f"{name} {value:.6g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in self._facts().items()
        )
        return f"{type(self).__name__}: {', '.join(facts)}".removesuffix(": ")

    def __repr__(self) -> str:
        table = self.summary().to_string(
            max_rows=_ROWS_IN_REPR, float_format="{:.4g}".format, index_names=False
        )
        return f"{self._headline()}\n{table}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(max_rows=30, float_format="{:.4g}".format, border=0)
        return f"<p>{escape(self._headline())}</p>{table}"
