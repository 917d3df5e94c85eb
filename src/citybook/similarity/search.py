"""From the scores of a study's rows to each site's shortlist, and how firm that list is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from citybook.common.arrays import Floats
from citybook.common.errors import InputError
from citybook.common.validation import check_number
from citybook.similarity.ensemble import Twins
from citybook.similarity.frames import evenly
from citybook.similarity.points import in_space
from citybook.similarity.ranking import Shortlist, distinct, shortlist
from citybook.similarity.scaling import Scaling
from citybook.similarity.sites import Sites, rows_at
from citybook.similarity.study import SiteStudy

type Likeness = Literal["too few", "close", "good", "partial", "poor"]

MOST_FOLLOWED = 20  # sites whose firmness is tested, and whose every score is exported
_FEWEST_PAIRS, _SAME_SPOT_KM = 20, 0.02
_MOST_RIVALS, _MOST_TO_REGRID, _STRETCH = 5_000, 250_000, 1.5


@dataclass(frozen=True)
class TwinSearch:
    """Each site's `best` twins, with all that led to them.

    `skill` has the rows that could be listed, and is missing where a site may not have the row.
    `too_near` counts the places that `exclude_km` ruled out.
    """

    study: SiteStudy
    sites: Sites
    scaling: Scaling
    twins: Twins
    skill: pd.DataFrame
    best: Shortlist
    count: int
    exclude_km: float
    too_near: int

    @property
    def matched(self) -> list[str]:
        """The sites that have a twin."""
        return list(self.best.table.index.unique("site"))

    @property
    def shown(self) -> list[str]:
        """The sites that the figures follow."""
        return self.matched[:2]

    @cached_property
    def ordinary(self) -> Floats:
        """The distances between pairs of ordinary places, in order: 300 places at most."""
        places = self.study.places
        rows = self.scaling.apply(places.iloc[evenly(len(places), 300)])
        distances = self.twins.ensemble.rescore(rows, rows).distance.to_numpy()
        return np.sort(distances[np.triu_indices(len(rows), 1)])

    def lists_all(self, site: str) -> bool:
        """Whether a site has so few candidates that every one is listed."""
        return len(_ranking(self.study, self.skill[site], self.count + 1)) <= self.count

    def closer_than(self, distance: Floats) -> Floats:
        """The share of the pairs of ordinary places that are further apart than each distance."""
        nearer = np.searchsorted(self.ordinary, np.asarray(distance) * (1 - 1e-9))
        return np.where(np.isnan(distance), np.nan, 1 - nearer / max(len(self.ordinary), 1))


def judge_likeness(closer_than: float, pairs: int) -> Likeness:
    """Put in words a distance that beats this share of so many pairs of ordinary places.

    >>> judge_likeness(0.95, 1000), judge_likeness(1.0, 3)
    ('good', 'too few')
    """
    if pairs < _FEWEST_PAIRS:
        return "too few"
    share = closer_than * pairs / (pairs + 1)  # so that a few pairs cannot show 99 in 100
    return (
        "close"
        if share >= 0.99
        else "good"
        if share >= 0.9
        else "partial"
        if share >= 0.5
        else "poor"
    )


def list_twins(
    study: SiteStudy,
    sites: Sites,
    scaling: Scaling,
    twins: Twins,
    *,
    count: int = 10,
    exclude_km: float | None = None,
) -> TwinSearch:
    """List the `count` places nearest to each site, given the `twins` of the study's target.

    A site's own place is passed over, and so is any within `exclude_km` of a site or a store.
    Areas that are described by catchments are listed at least a catchment's radius apart.

    >>> from citybook.similarity import example_search
    >>> example_search().best.table["place"].tolist()
    ['Row 24', 'Row 44', 'Row 6']
    """
    exclude_km = check_number("exclude_km", exclude_km or 0, least=0)
    skill, too_near = _allowed(study, sites, twins.skill, exclude_km)
    about = study.target.about.loc[skill.index]
    best = shortlist(
        replace(twins, skill=skill, targets=twins.targets.loc[skill.index]),
        count=count,
        places=about["place"],
        least_skill=-np.inf,
        positions=about,
        apart_km=_spacing(study),
    )
    return TwinSearch(study, sites, scaling, twins, skill, best, count, exclude_km, too_near)


def vary_search(search: TwinSearch) -> pd.DataFrame:
    """Whether each twin of the first 20 sites survives each change to the search.

    The columns have a `kind` and a `change`: the `scale` of the grid and catchments, one step down
    (unless there are over 250,000 cells) and up; the other choice of `whitening`; and each
    `variable` dropped in turn. To survive is to stay on the list or, if the list holds every
    candidate, to rank no lower.

    >>> from citybook.similarity import example_search
    >>> vary_search(example_search()).columns.unique("kind").tolist()
    ['whitening', 'variable']
    """
    names = search.matched[:MOST_FOLLOWED]
    listed, survived = search.best.table.loc[names, "place"], {}
    sites, ranks = (listed.index.get_level_values(level) for level in ("site", "rank"))
    whole = {site: search.lists_all(site) for site in names}
    for kind, change, study, skill in _variations(search, names) if names else ():
        lists = {site: _ranking(study, skill[site], search.count) for site in names}
        survived[kind, change] = [
            place in (lists[site][:rank] if whole[site] else lists[site])
            for site, rank, place in zip(sites, ranks, listed, strict=True)
        ]
    columns = pd.MultiIndex.from_tuples(list(survived), names=["kind", "change"])
    return pd.DataFrame(survived, listed.index, columns, dtype=bool)


def _variations(
    search: TwinSearch, names: list[str]
) -> Iterator[tuple[str, str, SiteStudy, pd.DataFrame]]:
    study, ensemble, scale = search.study, search.twins.ensemble, search.scaling.apply
    gridded = study.target.source.has_polygons and study.inputs.layers
    if gridded or study.catchment_km or study.inputs.points:
        for change, step in (("smaller", 1), ("larger", -1)):
            if step > 0 and len(study.target.values) > _MOST_TO_REGRID:
                continue
            other = study.rescaled(step, _STRETCH**-step)
            found = search.sites.locate(other)
            rows = scale(other.target.values[other.target.about["listable"]])
            skill = ensemble.rescore(scale(found.values.reindex(names)), rows).skill
            yield "scale", change, other, _allowed(other, found, skill, search.exclude_km)[0]
    if len(ensemble.model.mean) == 1:  # which can be neither dropped nor changed by whitening
        return
    best = [search.skill[name].nlargest(_MOST_RIVALS).index for name in names]
    allowed = search.skill.loc[np.unique(np.concatenate(best)), names].notna()
    sites, rows = search.twins.sites.loc[names], search.twins.targets.loc[allowed.index]
    flipped = replace(ensemble, whiten=not ensemble.whiten)
    yield (
        "whitening",
        "off" if ensemble.whiten else "on",
        study,
        flipped.rescore(sites, rows).skill[allowed],
    )
    for name in ensemble.model.mean.index:
        without = replace(ensemble, model=ensemble.model.only(ensemble.model.mean.index.drop(name)))
        yield "variable", name, study, without.rescore(sites, rows).skill[allowed]


def _ranking(study: SiteStudy, skill: pd.Series, count: int) -> list[str]:
    about = study.target.about.loc[skill.index]
    place = pd.factorize(about["place"])[0]
    spots = _spots(about) if _spacing(study) else None
    rows = distinct(skill.to_numpy(), place, place, set(), count, spots, _spacing(study))
    return about["place"].iloc[rows].tolist()


def _spacing(study: SiteStudy) -> float:
    """Catchments that overlap are not separate choices, but premises always are."""
    return study.catchment_km if study.target.zoom else 0.0


def _allowed(
    study: SiteStudy, sites: Sites, skill: pd.DataFrame, exclude_km: float
) -> tuple[pd.DataFrame, int]:
    """The skill of the rows that may be listed, and how many places `exclude_km` rules out."""
    about = study.target.about[study.target.about["listable"]]
    places = about["place"].nunique()
    if exclude_km:
        about = about[~within(about, _existing(study, sites), exclude_km)]
    values = skill.loc[about.index].to_numpy(copy=True)
    for site, column in zip(skill.columns, values.T, strict=True):
        parts = sites.parts[sites.parts.index == site]
        column[about["place"].isin(_own_places(study, parts))] = np.nan
        if _spacing(study) and "lon" in parts:
            column[within(about, parts, _spacing(study))] = np.nan
    return pd.DataFrame(values, about.index, skill.columns), places - about["place"].nunique()


def _existing(study: SiteStudy, sites: Sites) -> pd.DataFrame:
    """The sites, and any stores that are not themselves the candidates."""
    stores = sites.stores or study.everywhere
    are_stores = not stores.zoom and stores.source is not study.target.source
    return pd.concat([sites.parts, *([stores.about] if are_stores else [])])


def _own_places(study: SiteStudy, parts: pd.DataFrame) -> pd.Series:
    """The places of the target that are these sites. Two files can share ground."""
    if study.origin is study.target:
        return parts["place"]
    if not (study.target.has_positions and "lon" in parts):
        return parts["place"].iloc[:0]
    places = study.target.places
    rows = rows_at(places, parts.dropna(subset="lon"), _SAME_SPOT_KM)
    return places.about["place"].reindex(rows).dropna()


def within(about: pd.DataFrame, centres: pd.DataFrame, km: float) -> Floats:
    """Which rows lie within reach of any of the centres."""
    from scipy.spatial import KDTree

    if not ("lon" in about and "lon" in centres):
        raise InputError('"exclude_km" needs a "lon" and a "lat" for the sites and the candidates.')
    tree = KDTree(_spots(centres.dropna(subset="lon")))
    return np.isfinite(tree.query(_spots(about), distance_upper_bound=km)[0])


def _spots(about: pd.DataFrame) -> Floats:
    return in_space(about["lon"].to_numpy(), about["lat"].to_numpy())
