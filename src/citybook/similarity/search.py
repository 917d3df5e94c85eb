"""From the skill of every row of a study to each site's shortlist."""

from dataclasses import dataclass

import pandas as pd

from citybook.similarity import summaries
from citybook.similarity.ensemble import Twins
from citybook.similarity.ranking import Shortlist, shortlist
from citybook.similarity.sites import Sites
from citybook.similarity.study import Study


@dataclass(frozen=True)
class Search:
    """Each site's `best` twins, `listed` with their reasons, and how `unusual` the site is."""

    study: Study
    sites: Sites
    twins: Twins
    best: Shortlist
    listed: pd.DataFrame
    unusual: pd.DataFrame

    @property
    def matched(self) -> list[str]:
        """The sites that have a twin."""
        return list(self.listed.index.unique("site"))

    @property
    def shown(self) -> list[str]:
        """The sites that the figures follow."""
        return self.matched[:2]


def list_twins(study: Study, sites: Sites, twins: Twins, *, count: int = 10) -> Search:
    """List up to `count` distinct places for each site."""
    places, neighbours = study.target.about["place"], study.target.about["neighbour"]
    best = shortlist(
        twins, count=count, places=places, neighbours=neighbours, exclude=sites.own_places
    )
    unusual = summaries.standing(twins, study.target.weights)
    return Search(
        study, sites, twins, best, summaries.explain(best, unusual, study.target), unusual
    )
