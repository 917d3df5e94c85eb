"""Made-up data whose truth is known: a chain of stores, and candidates with values hidden."""

import numpy as np
import pandas as pd

from citybook.common.validation import check_integer, check_number, check_seed
from citybook.similarity.ensemble import fair_score, score_twins
from citybook.similarity.frames import squared_distances
from citybook.similarity.ppca import fit_ppca
from citybook.similarity.reading import SiteColumns, read_inputs
from citybook.similarity.scaling import fit_scaling
from citybook.similarity.search import TwinSearch, list_twins
from citybook.similarity.sites import locate_sites
from citybook.similarity.study import build_study


def simulate_stores(count: int = 200, *, signal: float = 1.0, seed: int = 0) -> pd.DataFrame:
    """Stores in a square of 30 km, with six standardised variables and their `sales`.

    Sales peak at a middling `income`, level off with `density`, and fall with `rivals` where the
    density is high. The other variables do nothing. With a `signal` of 0, sales are pure noise.

    >>> list(simulate_stores(3))
    ['income', 'density', 'rivals', 'age', 'rent', 'cars', 'sales', 'lon', 'lat']
    """
    count, random = check_integer("count", count, least=1), np.random.default_rng(check_seed(seed))
    values = 0.5 * random.normal(size=(count, 1)) + 0.75**0.5 * random.normal(size=(count, 6))
    stores = pd.DataFrame(values, columns=["income", "density", "rivals", "age", "rent", "cars"])
    income, density, rivals = values.T[:3]
    draw = 0.7 * np.exp(-((income - 0.3) ** 2)) + 0.3 * np.tanh(density)
    draw -= 0.15 * rivals * (density > 0)
    draw *= check_number("signal", signal, least=0)
    lon, lat = random.uniform((10, 50), (10.42, 50.27), (count, 2)).T
    return stores.assign(sales=500 * np.exp(draw + random.normal(0, 0.15, count)), lon=lon, lat=lat)


def simulate_gaps(*, hidden: float = 0.5, seed: int = 0) -> pd.Series:
    """The share of the top ten that goes to every other candidate, once its values are hidden.

    The sites and the candidates are in two simulated cities that differ. The result has that share
    with nothing hidden (`whole`), and with each gap filled by its `mean`, `drawn` by each member
    from a model of both cities, or `charged` its variance as `score_twins` does.

    >>> shares = simulate_gaps()
    >>> bool(shares["charged"] < shares["whole"] < shares["drawn"])
    True
    """
    random = np.random.default_rng(check_seed(seed))
    rows = random.normal(size=(1_000, 3)) @ random.normal(size=(3, 12)) / 3
    rows += random.normal(0, 0.5, rows.shape)
    rows[:500, :4] += 2
    sites, whole = pd.DataFrame(rows[:500]), pd.DataFrame(rows[500:])
    chosen = np.arange(len(whole)) % 2 == 0
    gaps = random.random(whole.shape) < check_number("hidden", hidden, least=0, below=1)
    patchy = whole.mask(gaps & chosen[:, None])
    model, sites = fit_ppca(pd.concat([sites, patchy]), tolerance=1e-4), sites.head(100)
    twins = score_twins(model, sites, patchy, members=20, seed=seed)
    ensemble = twins.ensemble
    here, there = (ensemble.scores(each, ensemble.draws(1, len(each))) for each in (sites, patchy))
    members = zip(here, there, ensemble.kept, strict=True)
    drawn = [squared_distances(b[:, :kept], a[:, :kept]) ** 0.5 for a, b, kept in members]
    distances = {
        "whole": score_twins(model, sites, whole, seed=seed).distance.to_numpy(),
        "mean": squared_distances(patchy.fillna(model.mean).to_numpy(), sites.to_numpy()),
        "drawn": fair_score(np.stack(drawn, axis=-1)),
        "charged": twins.distance.to_numpy(),
    }
    return pd.Series({way: chosen[d.argsort(axis=0)[:10]].mean() for way, d in distances.items()})


def example_search() -> TwinSearch:
    """The three twins of the best of 60 simulated stores, for trying what takes a search.

    >>> example_search().matched
    ['the best sites']
    """
    study = build_study(read_inputs(simulate_stores(60), columns=SiteColumns(outcome="sales")))
    sites, scaling = locate_sites(study), fit_scaling(study.places)
    model = fit_ppca(scaling.apply(study.places))
    twins = score_twins(model, scaling.apply(sites.values), scaling.apply(study.target.values))
    return list_twins(study, sites, scaling, twins, count=3)
