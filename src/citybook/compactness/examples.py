"""Choose the few places that a report shows, out of any number."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from citybook.compactness.indices import leading_index


def by_prominence(places: pd.DataFrame) -> pd.DataFrame:
    """The places from the most populous down, or else from the largest."""
    sizes = [column for column in ("population", "area_km2") if column in places]
    return places.sort_values(sizes, ascending=False, kind="stable")


def across_the_range(places: pd.DataFrame, count: int = 12) -> pd.Index:
    """The most and the least compact, and the most prominent in each band between them.

    >>> across_the_range(pd.DataFrame({"cohesion": [0.6, 0.9, 0.7]}, list("ABC")), 2).tolist()
    ['B', 'A']
    """
    values = by_prominence(places)[leading_index(places).name]
    bands = np.digitize(values, np.linspace(values.min(), values.max(), count + 1)[1:-1])
    between = values.index[~pd.Index(bands).duplicated() & (bands > 0) & (bands < count - 1)]
    chosen = pd.Index([values.idxmax(), values.idxmin()]).append([between, values.index]).unique()
    return values[chosen[:count]].sort_values(ascending=False, kind="stable").index


def contrasting_pair(
    places: pd.DataFrame, baseline: Hashable = None, other: Hashable = None, *, among: int = 10
) -> tuple[Hashable, Hashable]:
    """Fill in either of two places: of the most prominent, those with least and most distance."""
    distances = by_prominence(places).head(among)[leading_index(places).distance]
    ordered = list(distances.sort_values(kind="stable").index)
    if baseline is None:
        baseline = next(label for label in ordered if label != other)
    if other is None:
        other = next(label for label in reversed(ordered) if label != baseline)
    return baseline, other
