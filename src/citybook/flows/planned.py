"""Add places that are yet to open to a table of pairs, and predict their flows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.flows.distances import straight_km
from citybook.flows.gravity import GravityFit
from citybook.flows.multilevel import fit_multilevel
from citybook.flows.network import Flows

_ENDS = ["origin", "destination"]


@dataclass(frozen=True)
class Planned:
    """The `pairs` and `places` with the `new` ones added, and each pair's `flows` in a period.

    `sd` is that of each place's log effect, as an origin and as a destination.
    """

    pairs: pd.DataFrame
    places: pd.DataFrame
    new: list[str]
    flows: Floats
    sd: Floats


def plan(flows: Flows, changes: pd.DataFrame, fit: GravityFit) -> Planned:
    """The old pairs get the gravity model's flows, and a new place's get the multilevel model's."""
    opened = changes[changes["change"] == "open"].set_index("place")[["lon", "lat"]]
    places = opened.combine_first(flows.places.filter(["name", "lon", "lat"]))
    places = places.reindex(flows.places.index.union(opened.index, sort=False))
    places = places.assign(name=places["name"].fillna(places.index.to_series())).rename_axis(
        "place"
    )
    history = flows.places["history"].reindex(places.index, fill_value=False)
    pairs = flows.pairs.astype(dict.fromkeys(_ENDS, str)).assign(exposure=1.0)
    pairs = pairs[pairs[_ENDS].isin(list(places.index[history])).all(axis=1)]
    predicted, sd = fit.predict(pairs), np.zeros((2, len(places)))
    if len(opened):
        design = fit.sample.design
        added = [
            _pairs_of(place, pairs, places, history, flows.distances) for place in opened.index
        ]
        stated = changes[changes["change"].isin(list(flows.attributes))]
        stated = stated.pivot(index="place", columns="change", values="value").reindex(opened.index)
        described = places[["lon", "lat"]].join(stated.combine_first(flows.attributes))
        shape = (
            {"distance": design.decay.column, "decay": design.decay.shape} if design.decay else {}
        )
        model = fit_multilevel(flows.pairs, **flows.roles, **shape, places=described)
        pairs = pd.concat([pairs, *added], ignore_index=True)
        predicted = np.append(predicted, model.predict(pairs.iloc[len(predicted) :]))
        sd = np.sqrt([model.effects_of(places.index, side)["variance"] for side in (0, 1)])
    used = np.asarray(predicted) > 0
    kept = pairs[used].reset_index(drop=True)
    return Planned(kept, places, list(opened.index), np.asarray(predicted)[used], sd)


def _pairs_of(
    new: str, pairs: pd.DataFrame, places: pd.DataFrame, history: pd.Series, distances: list[str]
) -> pd.DataFrame:
    """A new place has the partners and predictors of its nearest, and distances of its own."""
    ids = places.index
    away = straight_km(places, np.full(len(ids), ids.get_loc(new)), np.arange(len(ids)))
    nearest = pd.Series(away, ids)[history].idxmin()
    touches = pairs[_ENDS] == nearest
    own = pairs[touches.any(axis=1)].replace({side: {nearest: new} for side in _ENDS})
    apart = pairs[pairs["origin"] != pairs["destination"]]
    if touches.any().all():  # it also trades with that nearest place, as the closest two do
        closest = apart[touches.any(axis=1)[apart.index]].sort_values(distances[:1]).iloc[[0, 0]]
        own = pd.concat([own, closest.assign(origin=[new, nearest], destination=[nearest, new])])

    def straight(rows: pd.DataFrame) -> Floats:
        return straight_km(places, *(ids.get_indexer(rows[side]) for side in _ENDS))

    few = apart.iloc[:: 1 + len(apart) // 5_000]
    detours = few[distances].div(straight(few), axis=0).median()
    return own.assign(**{name: straight(own) * detour for name, detour in detours.items()})
