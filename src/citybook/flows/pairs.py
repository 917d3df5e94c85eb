"""Complete and tidy a table of pairs whose ends are positions in a table of places."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from citybook.common.arrays import Integers
from citybook.common.errors import InputError

MOST_PAIRS = 5_000_000
_FEWEST_TRIPS_IN_A_NETWORK = 30
_ENDS = ["origin", "destination"]


def in_order(
    pairs: pd.DataFrame, places: pd.DataFrame, *, unused: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sort the places by id, numbers as numbers, and the pairs by place.

    Places that no pair mentions are dropped, unless `unused` keeps them.
    """
    wanted = np.isin(np.arange(len(places)), pairs[_ENDS]) | unused
    ids = pd.Series(places.index)[wanted]
    keys = pd.DataFrame({"number": pd.to_numeric(ids, errors="coerce"), "text": ids})
    order = keys.sort_values(["number", "text"]).index.to_numpy()
    code = np.empty(len(places), np.intp)
    code[order] = np.arange(len(order))
    recoded = pairs.assign(**{side: code[pairs[side]] for side in _ENDS})
    return recoded.sort_values(_ENDS, ignore_index=True), places.iloc[order].rename_axis("place")


def possible_pairs(origins: Integers, destinations: Integers, *, round_trips: bool) -> int:
    """How many pairs these places make."""
    shared = 0 if round_trips else len(np.intersect1d(origins, destinations))
    return len(origins) * len(destinations) - shared


def with_zeros(
    pairs: pd.DataFrame, origins: Integers, destinations: Integers, *, round_trips: bool
) -> pd.DataFrame:
    """Every pair of these places, with counts of zero for those that were absent."""
    if len(origins) * len(destinations) > MOST_PAIRS:
        raise InputError(
            f"{len(origins):,} origins and {len(destinations):,} destinations make more pairs than "
            f"the limit of {MOST_PAIRS:,}: up to {int(MOST_PAIRS**0.5):,} places will work. "
            'Group the trips into zones with "places", or into larger cells with "cell_km". '
            'If the pairs with no row are unknown, and not zero, set "absent" to unobserved.'
        )
    every = pd.MultiIndex.from_product([origins, destinations], names=_ENDS)
    complete = pairs.set_index(_ENDS).reindex(every).reset_index()
    counts = list(complete.filter(["count", "next_count"]))
    complete.loc[complete["rows"].isna(), counts] = 0.0
    wanted = round_trips | (complete["origin"] != complete["destination"])
    return complete[wanted].reset_index(drop=True)


def separate_networks(pairs: pd.DataFrame, places: int) -> Integers:
    """Number the groups of places that no trip leaves, largest first.

    A place on its own, or in a group with too few trips to show that it is apart, gets -1.
    """
    used = pairs[pairs["count"] > 0]
    graph = sparse.coo_array((used["count"], (used["origin"], used["destination"])), (places,) * 2)
    group = connected_components(graph, directed=False)[1]
    members = np.bincount(group)
    trips = np.bincount(group[used["origin"]], used["count"], len(members))
    rank = np.argsort(np.argsort(-trips, kind="stable"))
    return np.where((members > 1) & (trips >= _FEWEST_TRIPS_IN_A_NETWORK), rank, -1)[group]
