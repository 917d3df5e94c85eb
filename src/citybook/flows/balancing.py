"""Scale a table's rows and columns until they add up to given totals (Furness's method)."""

import numpy as np
import pandas as pd
from scipy import sparse

from citybook.common.arrays import Floats
from citybook.common.errors import InputError, listing
from citybook.flows.design import Ends, numbers
from citybook.flows.effects import Information, Layout

_TOLERANCE = 1e-10


def balance(
    table: pd.DataFrame,
    *,
    flow: str,
    origin: str,
    destination: str,
    origin_totals: pd.Series | None = None,
    destination_totals: pd.Series | None = None,
) -> pd.Series:
    """The column `flow`, multiplied by a factor for each origin and one for each destination.

    The factors make the flows add up to the totals, which are Series by place. A side that is
    given no totals is left free. A zero stays zero, and a missing flow stays missing.

    >>> table = pd.DataFrame({"a": list("NNSS"), "b": list("NSNS"), "seed": [4, 1, 1, 4]})
    >>> totals = pd.Series({"N": 10, "S": 10})
    >>> sides = {"origin_totals": totals, "destination_totals": totals}
    >>> balance(table, flow="seed", origin="a", destination="b", **sides).round(6).tolist()
    [8.0, 2.0, 2.0, 8.0]
    """
    ends, seed = Ends.of(table, origin, destination), numbers(table, flow, negative=False)
    return pd.Series(
        balanced(ends, seed, origin_totals, destination_totals), table.index, name=flow
    )


def balanced(
    ends: Ends, seed: Floats, origin_totals: pd.Series | None, destination_totals: pd.Series | None
) -> Floats:
    """What `balance` gives, for arrays."""
    rows = np.flatnonzero((ends.origin >= 0) & (ends.destination >= 0) & ~np.isnan(seed))
    rows = rows[np.lexsort((ends.destination[rows], ends.origin[rows]))]
    layout = Layout(
        ends.origin[rows], ends.destination[rows], len(ends.origins), len(ends.destinations)
    )
    flows, result = seed[rows], np.full(len(seed), np.nan)
    sums = np.split(layout.totals(flows), [layout.origins])
    starts = _totals("origin", origin_totals, ends.origins, sums[0])
    stops = _totals("destination", destination_totals, ends.destinations, sums[1])
    if starts is not None and stops is not None:
        if not np.isclose(starts.sum(), stops.sum(), rtol=1e-7, atol=0):
            raise InputError(
                f"The origins' totals add up to {starts.sum():,.10g} and the destinations' to "
                f"{stops.sum():,.10g}. Every trip has one of each, so the two must be equal."
            )
        stops = stops * ratio(starts.sum(), stops.sum())
        flows = _both_sides(layout, flows, np.concatenate([starts, stops]))
    elif starts is not None:
        flows = flows * ratio(starts, sums[0])[layout.origin]
    elif stops is not None:
        flows = flows * ratio(stops, sums[1])[layout.destination]
    result[rows] = flows
    return result


def furness(
    seed: Floats | sparse.csr_array, totals: Floats, tolerance: float, sweeps: int
) -> tuple[Floats, bool]:
    """The origins' and then the destinations' factors, and whether they are within `tolerance`."""
    leaving, arriving = np.split(totals, [seed.shape[0]])
    turned, reach = seed.T, seed @ np.ones(len(arriving))
    for _ in range(sweeps):
        push = ratio(leaving, reach)
        pull = ratio(arriving, turned @ push)
        reach = seed @ pull
        if done := bool((np.abs(push * reach - leaving) <= tolerance * leaving).all()):
            break
    return np.concatenate([push, pull]), done


def _both_sides(layout: Layout, seed: Floats, totals: Floats) -> Floats:
    """Sweeps crawl where most trips stay near home, so Newton's method finishes the job."""
    factors, _ = furness(layout.matrix(seed), totals, _TOLERANCE, 60)
    flows = seed * factors[layout.origin] * factors[layout.destination + layout.origins]
    for _ in range(60):
        gap = totals - layout.totals(flows)
        if (np.abs(gap) <= 100 * _TOLERANCE * totals).all():
            return flows
        step = layout.add(Information(layout, flows).solve(gap[None])[0], np.zeros(len(flows)))
        step[flows == 0] = 0
        flows = flows * np.exp(step / max(np.abs(step).max(), 1))
    raise InputError(
        "No flows on these pairs can meet those totals. Some group of origins must send more "
        "than the destinations that it reaches can take. Add pairs, or change the totals."
    )


def _totals(side: str, given: pd.Series | None, places: pd.Index, sums: Floats) -> Floats | None:
    if given is None:
        return None
    if not isinstance(given, pd.Series) or not given.index.is_unique:
        raise InputError(f'"{side}_totals" should be a Series with one value for each place.')
    name = f"{side}_totals"
    given = pd.Series(numbers(given.to_frame(name), name, negative=False), given.index.tolist())
    totals = given.reindex(places).to_numpy()
    if len(lacking := places[np.isnan(totals) & (sums > 0)]):
        raise InputError(f'"{name}" has no total for {listing(lacking)}.')
    if len(stranded := given.index[given > 0].difference(places[sums > 0], sort=False)):
        raise InputError(
            f'"{name}" gives trips to {listing(stranded)}, which no pair with a flow has as its '
            f"{side}."
        )
    return np.nan_to_num(totals)


def ratio(above: Floats | float, below: Floats) -> Floats:
    """One over the other, or zero where the other is."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)
