"""From the skill of every cell to a short list of distinct places, and how firm that list is."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats, Integers
from citybook.common.validation import check_integer, check_number
from citybook.similarity.ensemble import Ensemble, Twins
from citybook.similarity.frames import for_each_row, numbers_in
from citybook.similarity.points import in_space

SOURCES = ("both", "components", "imputation")
RIVALS = 500


@dataclass(frozen=True)
class Shortlist:
    """The best places for each site. Each frame is indexed by `site` and `rank`.

    `table` has the `place`, its best `cell`, that cell's `skill`, and `stays`, the share of the
    members that would list it too. `differences` has the twin's value less the site's for each
    variable, and is missing where either was not observed. `ranks` has the 5th, 50th and 95th
    percentiles (`low`, `median`, `high`) of the place's rank among the members, with a further
    index level for what varies: the number of `components`, the `imputation`, or `both`.
    """

    table: pd.DataFrame
    differences: pd.DataFrame
    ranks: pd.DataFrame


def shortlist(
    twins: Twins,
    *,
    count: int = 10,
    places: pd.Series | None = None,
    neighbours: pd.Series | None = None,
    exclude: Mapping[Hashable, Hashable] | None = None,
    least_skill: float = 0.0,
    positions: pd.DataFrame | None = None,
    apart_km: float = 0.0,
) -> Shortlist:
    """List up to `count` distinct places for each site, best first, with skill above `least_skill`.

    `places` names the place of each target; without it each target is its own. `neighbours` names
    a second place that supplies much of a target, if any. A target is passed over when either is
    already listed. `exclude` maps a site to a place that it must not match, such as its own.
    Each member ranks the listed places among the site's 500 best. With `positions` (`lon` and
    `lat`), a target within `apart_km` of a better one is passed over too.

    >>> from citybook.similarity import fit_ppca, score_twins
    >>> table = pd.DataFrame({"age": [30, 50, 33, 70]}, ["A", "B", "C", "D"])
    >>> twins = score_twins(fit_ppca(table), table.head(1), table)
    >>> shortlist(twins, exclude={"A": "A"}).table["place"].tolist()
    ['C']
    """
    check_integer("count", count, least=1)
    targets = twins.targets
    own = targets.index.to_series() if places is None else for_each_row(targets, places, "places")
    place, names = pd.factorize(own, use_na_sentinel=False)
    neighbour = place
    if neighbours is not None:
        found = names.get_indexer(for_each_row(targets, neighbours, "neighbours"))
        neighbour = np.where(found >= 0, found, place)
    spots = None
    if check_number("apart_km", apart_km, least=0):
        where = numbers_in(positions, ["lon", "lat"], '"positions"')
        spots = in_space(*(for_each_row(targets, where[n], "positions").to_numpy() for n in where))
    most = min(max(RIVALS, count), len(targets))
    among = replace(twins.ensemble, model=twins.ensemble.target_model)
    site_scores = _member_scores(
        twins.ensemble, twins.sites, twins.ensemble.draws(1, len(twins.sites))
    )
    draws = among.draws(3, most)
    tables, differences, ranks = [], [], []
    for number, site in enumerate(twins.sites.index):
        skill = twins.skill.iloc[:, number].to_numpy()
        barred = names.get_indexer([exclude[site]] if exclude and site in exclude else [])
        rivals = distinct(skill, place, neighbour, set(barred), most, spots, apart_km)
        listed = rivals[:count][skill[rivals[:count]] > least_skill]
        here = [scores[:, [number]] for scores in site_scores]
        there = _member_scores(among, targets.iloc[rivals], draws)
        ranked = _member_ranks(here, there, twins.ensemble.kept)[:, :, : len(listed)]
        index = pd.RangeIndex(1, len(listed) + 1, name="rank")
        entries = {
            "place": names[place[listed]],
            "cell": targets.index[listed],
            "skill": skill[listed],
            "stays": (ranked[0] <= count).mean(axis=0),
        }
        tables.append(pd.DataFrame(entries, index))
        differences.append((targets.iloc[listed] - twins.sites.iloc[number]).set_axis(index))
        spread = np.quantile(ranked, [0.05, 0.5, 0.95], axis=1, method="nearest")
        by_source = pd.MultiIndex.from_product([index, SOURCES], names=["rank", "varying"])
        ranks.append(pd.DataFrame(spread.T.reshape(-1, 3), by_source, ["low", "median", "high"]))
    keys = twins.sites.index.to_flat_index()
    frames = (pd.concat(each, keys=keys, names=["site"]) for each in (tables, differences, ranks))
    return Shortlist(*frames)


def distinct(
    skill: Floats,
    place: Integers,
    neighbour: Integers,
    taken: set[int],
    most: int,
    spots: Floats | None,
    apart_km: float,
) -> Integers:
    """Walk down the targets in order of skill, keeping each whose places are both still free."""
    order = np.argsort(-skill, kind="stable")[: np.count_nonzero(~np.isnan(skill))]
    pairs = pd.Index(place[order] * len(place) + neighbour[order])
    chosen: list[int] = []
    for row in order[~pairs.duplicated()]:
        if place[row] not in taken and neighbour[row] not in taken:
            if (
                spots is not None
                and (np.linalg.norm(spots[chosen] - spots[row], axis=1) < apart_km).any()
            ):
                continue
            taken.add(place[row])
            chosen.append(row)
            if len(chosen) == most:
                break
    return np.array(chosen, np.int64)


def _member_scores(ensemble: Ensemble, rows: pd.DataFrame, draws: Floats) -> list[Floats]:
    """Scores with the gaps drawn, each row on its own, and with the gaps at their means."""
    return [ensemble.scores(rows, each) for each in (draws, np.zeros_like(draws[:1]))]


def _member_ranks(site: list[Floats], rivals: list[Floats], kept: Integers) -> Integers:
    """Each rival's rank by source of variation and member. Ties keep the order of the list."""
    drawn, fixed = ((one - other) ** 2 for one, other in zip(rivals, site, strict=True))
    keep = (np.arange(drawn.shape[2]) < kept[:, None])[:, :, None].astype(float)
    squares = np.stack([(drawn @ keep)[:, :, 0], (fixed @ keep)[:, :, 0], drawn.sum(axis=2)])
    return squares.argsort(kind="stable").argsort() + 1
