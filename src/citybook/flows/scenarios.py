"""What a change would do: flows before and after, rebalanced to totals that add up."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtri

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.results import LEVEL
from citybook.flows.balancing import balanced, ratio
from citybook.flows.changes import TOTALS, read_changes
from citybook.flows.design import Ends
from citybook.flows.family import fit_family, mass_powers, with_masses
from citybook.flows.gravity import GravityFit, fit_gravity
from citybook.flows.network import Flows
from citybook.flows.planned import Planned, plan
from citybook.inputs.sources import Dialect, Source

_Z = float(ndtri((1 + LEVEL) / 2))


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """What `run_scenario` gives: the model's flows in a period like the first, with the changes.

    `pairs`, `places` and `altered` each have `before`, `after`, and the `change` with its 90%
    interval from `lower` to `upper`. For places these are departures, and the same after
    `arrivals_`. `altered` is the sum over the pairs whose distance changes, and also has what the
    model would predict for them if it were left `unbalanced`. `changes` is the file as read.
    """

    pairs: pd.DataFrame
    places: pd.DataFrame
    altered: pd.Series
    changes: pd.DataFrame

    def __repr__(self) -> str:
        before, after = self.pairs[["before", "after"]].sum()
        return f"Scenario: {len(self.changes):,} changes, {before:,.0f} trips become {after:,.0f}"


def run_scenario(
    flows: Flows,
    changes: Source,
    *,
    distance: str | None = None,
    decay: str = "curved",
    dialect: Dialect | None = None,
) -> Scenario:
    """Apply a file or frame of changes to a doubly constrained gravity model of the first period.

    Each row has a `change` and a `place`, by id or by name, and a `factor` or a new `value`:

    - "distance", between `place` and `to`, both ways unless the way back has a row of its own.
      With no `to` it is all that place's pairs, and with no `place` it is every pair.
    - "departures" or "arrivals": the place's total, which adds or removes trips.
    - The name of a mass. An origin's mass adds trips, and a destination's draws them from others.
    - "open", at `lon` and `lat`, or "close". Either moves trips between places and adds none.

    The intervals allow for the errors of the coefficients, clustered by origin and destination,
    and for what is unknown about a new place.

    >>> from citybook.flows import read_flows, simulate_flows
    >>> flows = read_flows(simulate_flows(12), count="count", distance="km")
    >>> bridge = pd.DataFrame({"change": ["distance"], "place": [0], "to": [1], "factor": [0.5]})
    >>> result = run_scenario(flows, bridge, decay="exponential")
    >>> bool(0 < result.altered["lower"]), round(result.pairs["change"].sum())
    (True, 0)
    """
    rows = read_changes(changes, flows, dialect)
    options = flows.roles | flows.shape(distance, decay)
    options["cluster"] = ["origin", "destination"]
    fit = fit_gravity(flows.pairs, **options)
    if (rows["change"] == "distance").any() and not _has_decay(fit):
        raise InputError("The data do not show how trips fall with distance, so it cannot change.")
    planned = plan(flows, rows, fit)
    by_mass = rows["change"].isin(list(flows.attributes)) & ~rows["place"].isin(planned.new)
    powers = None
    if by_mass.any():
        ends = {role: role for role in ("count", "origin", "destination")}
        sized = with_masses(flows.pairs, **ends, masses=flows.attributes)
        powers = mass_powers(fit_family(sized, **options), sized).fillna(0)
    model = _Model(flows, rows, fit, planned, powers)
    try:
        before, after = model.run()
        # Each source of doubt is pushed to both ends of its own interval. The swings add in square.
        runs = (model.run(**push) for push in model.pushes())
        change = model.sums(after - before)
        pushed = [model.sums(new - old) - change for old, new in runs]
    except InputError as error:
        raise InputError(
            "The scenario leaves totals that no flows on these pairs can meet, since some places "
            "would have too few partners for their trips. Try a smaller change."
        ) from error
    swings = np.reshape(pushed, (-1, 2, len(change)))
    down, up = (
        np.hypot.reduce((side * swings).max(axis=1, initial=0), initial=0) for side in (-1, 1)
    )
    every = pd.DataFrame({"before": model.sums(before), "after": model.sums(after)})
    every = every.assign(change=change, lower=change - down, upper=change + up)
    cuts = np.cumsum([0, len(before), len(planned.places), len(planned.places)])
    pairs, leaving, arriving = (every.iloc[a:b] for a, b in pairwise(cuts))
    ids = planned.places.index
    unbalanced = fit.predict(model.changed)[model.is_altered].sum()
    return Scenario(
        planned.pairs[["origin", "destination"]].join(pairs),
        planned.places.join(
            [leaving.set_axis(ids), arriving.add_prefix("arrivals_").set_axis(ids)]
        ),
        pd.concat([every.iloc[-1], pd.Series({"unbalanced": unbalanced})]),
        rows,
    )


def _has_decay(fit: GravityFit) -> bool:
    return bool(fit.sample.design.decay and fit.separation.estimable[0])


@dataclass(frozen=True, eq=False)
class _Model:
    """A scenario's arithmetic. Arrays by place have a row for origins and one for destinations."""

    flows: Flows
    rows: pd.DataFrame
    fit: GravityFit
    planned: Planned
    powers: pd.DataFrame | None

    @cached_property
    def ends(self) -> Ends:
        ids, pairs = self.planned.places.index, self.planned.pairs
        return Ends(
            ids.get_indexer(pairs["origin"]), ids.get_indexer(pairs["destination"]), ids, ids
        )

    @cached_property
    def changed(self) -> pd.DataFrame:
        """The pairs with their new distances. A later, more particular row overrides an earlier."""
        pairs, decay, ends = self.planned.pairs, self.fit.sample.design.decay, self.ends
        rows = self.rows[self.rows["change"] == "distance"]
        if decay is None or rows.empty:
            return pairs
        size = len(ends.origins)
        one, other = (ends.origins.get_indexer(rows[side]) for side in ("place", "to"))
        governs = np.full((size, size), -1)
        for row in sorted(np.flatnonzero(other < 0), key=lambda row: one[row] >= 0):
            place = one[row] if one[row] >= 0 else slice(None)
            governs[place, :] = governs[:, place] = row
        np.fill_diagonal(governs, -1)
        named = np.flatnonzero(other >= 0)
        governs[other[named], one[named]] = named
        governs[one[named], other[named]] = named
        given = rows.reset_index().reindex(governs[ends.origin, ends.destination])
        scaled = pairs[decay.column] * given["factor"].fillna(1).to_numpy()
        return pairs.assign(**{decay.column: given["value"].set_axis(pairs.index).fillna(scaled)})

    @cached_property
    def is_altered(self) -> Floats:
        decay = self.fit.sample.design.decay
        column = decay.column if decay else "exposure"
        return (self.changed[column] != self.planned.pairs[column]).to_numpy() & ~self.is_new

    @cached_property
    def is_new(self) -> Floats:
        return np.asarray(self._touching(self.planned.new).any(axis=0))

    def sums(self, flows: Floats) -> Floats:
        """The flows, each place's departures and arrivals, and the sum on the altered pairs."""
        return np.concatenate([flows, *self._totals(flows), [flows[self.is_altered].sum()]])

    def pushes(self) -> list[dict[str, Floats]]:
        """For each source of doubt in turn, the arguments of `run` at its two ends."""
        variances, axes = np.linalg.eigh(np.nan_to_num(self.fit.covariance.to_numpy()))
        steps = {"slopes": (axes * np.sqrt(np.maximum(variances, 0))).T}
        if self.powers is not None:
            steps["powers"] = np.diag(self.powers["std_error"])
        pushes = [{k: z * step} for k in steps for step in steps[k] for z in (-_Z, _Z)]
        for place in self.planned.new:
            sd = self.planned.sd[:, self.planned.places.index.get_loc(place), None]
            at = self._touching([place])
            pushes += [{"lift": (at * (z * sd - sd**2 / 2)).sum(axis=0)} for z in (-_Z, _Z)]
        return pushes

    def run(
        self, slopes: Floats | None = None, powers: Floats | float = 0, lift: Floats | float = 0
    ) -> tuple[Floats, Floats]:
        """The flows before and after, with the estimates moved by these amounts."""
        before, seed = self.planned.flows * ~self.is_new, self._after
        totals = self._new_totals(self.planned.flows * np.exp(lift), powers)
        if slopes is not None:
            old, new = (np.exp(np.clip(slopes @ terms, -20, 20)) for terms in self._terms)
            before, seed = self._balanced(before * old, self._totals(before)), seed * new
        return before, self._balanced(seed, totals)

    @cached_property
    def _after(self) -> Floats:
        stays = ~self._touching(self._closed).any(axis=0)
        ids = self.planned.places.index
        totals = (pd.Series(side, ids) for side in self._new_totals(self.planned.flows, 0))
        after = self.fit.scenario(self.changed[stays], *totals)
        return after.reindex(self.changed.index).fillna(0).to_numpy()

    @cached_property
    def _closed(self) -> pd.Series:
        return self.rows.loc[self.rows["change"] == "close", "place"]

    @cached_property
    def _terms(self) -> list[Floats]:
        sample, kept = self.fit.sample, self.fit.separation.estimable
        return [
            (sample.design.columns(table, self.ends) - sample.centre[:, None])[kept]
            for table in (self.planned.pairs, self.changed)
        ]

    def _new_totals(self, flows: Floats, powers: Floats | float) -> Floats:
        """First add the trips that are made anew, and then let places compete for them all."""
        codes = np.array([self.ends.origin, self.ends.destination])
        new, closed = self._touching(self.planned.new), self._touching(self._closed)
        now, growth = self._totals(flows), self._growth(powers)
        old = self._totals(flows * ~self.is_new)
        stated = np.array([self._stated(kind, was) for kind, was in zip(TOTALS, old, strict=True)])
        is_stated = ~np.isnan(stated)
        factors = np.where(is_stated, ratio(stated, now), growth)
        is_old = ~self.planned.places.index.isin(self.planned.new)
        lead = 0 if (factors[0] != 1)[is_old].any() or not is_stated[1, is_old].any() else 1
        made = self._totals(flows * ~self.is_new * factors[lead][codes[lead]])
        totals = np.zeros_like(now)
        for side, other in ((0, 1), (1, 0)):
            appeal = flows * factors[side][codes[side]] * ~closed[side] * ~new[other]
            appeal *= ratio(made[other], self._totals(appeal)[other])[codes[other]]
            totals[side] = self._totals(appeal)[side]
            rest = made[side].sum() - stated[side, is_stated[side]].sum()
            if is_stated[side].any():
                others = totals[side] * ~is_stated[side]
                totals[side] = np.where(
                    is_stated[side], stated[side], others * ratio(max(rest, 0), others.sum())
                )
        return totals

    def _growth(self, shift: Floats | float) -> Floats:
        """Each place's new mass over its old, raised to the power that the data show."""
        places = self.planned.places
        if self.powers is None:
            return np.ones((2, len(places)))
        masses = self.flows.attributes.reindex(places.index).iloc[:, [0, -1]]
        growth = [self._stated(name, was.to_numpy()) / was for name, was in masses.items()]
        power = (self.powers["estimate"].to_numpy() + shift)[:, None]
        return np.nan_to_num(np.array(growth), nan=1, posinf=1) ** power

    def _stated(self, change: object, was: Floats) -> Floats:
        """Each place's value after the rows of one kind: missing if it has none."""
        rows = self.rows[self.rows["change"] == change].set_index("place")
        rows = rows.reindex(self.planned.places.index)
        return rows["value"].fillna(rows["factor"] * was).to_numpy()

    def _touching(self, places: list[str] | pd.Series) -> Floats:
        chosen = self.planned.places.index.isin(places)
        return np.array([chosen[self.ends.origin], chosen[self.ends.destination]])

    def _totals(self, flows: Floats) -> Floats:
        ends = self.ends
        return np.array(
            [
                np.bincount(side, flows, len(ends.origins))
                for side in (ends.origin, ends.destination)
            ]
        )

    def _balanced(self, seed: Floats, totals: Floats) -> Floats:
        return balanced(self.ends, seed, *(pd.Series(side, self.ends.origins) for side in totals))
