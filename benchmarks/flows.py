"""The gravity model beside R's fixest and pyfixest, and the flows library at growing sizes."""

import shutil
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import Comparison, Measurement, measure
from citybook import flows

CHAPTER = "flows"
ROLES = {"count": "count", "origin": "origin", "destination": "destination"}
PREDICTORS, TRUTH = ["km", "climb", "direct"], [-0.3, -0.1, 0.3]
DEFAULT_PLACES, DEFAULT_TRIPS = 61, 240_000

# The fastest way in R: bare vectors, no formula, and nothing kept that the errors do not need.
FIXEST = """
library(fixest)
setFixest_nthreads(1)
table <- read.csv(commandArgs(TRUE)[1])
fit <- function() {
  terms <- as.matrix(table[c("km", "climb", "direct")])
  fitted <- feglm.fit(table$count, terms, table[c("origin", "destination")], family = "poisson",
                      vcov = "hetero", ssc = ssc(K.adj = FALSE, G.adj = FALSE), notes = FALSE)
  c(coef(fitted), se(fitted))
}
answer <- fit()
seconds <- min(replicate(5, system.time(fit())[["elapsed"]]))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
cat(format(c(seconds, as.numeric(gsub("[^0-9]", "", peak)) / 1024, answer), digits = 15))
"""


def pair_table(places: int, neighbours: int | None = None) -> pd.DataFrame:
    """Overdispersed counts between every two places, or from each to its nearest neighbours."""
    generator = np.random.default_rng(2024)
    points = generator.uniform(0, np.sqrt(places) / 2, (places, 2))
    origin = np.repeat(np.arange(places), neighbours or places)
    destination = np.tile(np.arange(places), places) if neighbours is None else None
    if destination is None:
        from scipy.spatial import KDTree

        destination = KDTree(points).query(points, neighbours)[1].ravel()
    table = pd.DataFrame({"origin": origin, "destination": destination})
    table["km"] = np.hypot(*(points[origin] - points[destination]).T)
    table["climb"] = generator.normal(size=len(table))
    table["direct"] = (generator.random(len(table)) < 0.3) * 1.0
    push, pull = generator.normal(0, 0.7, (2, places))
    rate = np.exp(2 + push[origin] + pull[destination] + table[PREDICTORS] @ TRUTH)
    table["count"] = generator.poisson(rate * generator.gamma(5, 1 / 5, len(table)))
    return table


def untidy(table: pd.DataFrame) -> pd.DataFrame:
    """Without round trips and in no order, as a user's table often is."""
    return table[table["origin"] != table["destination"]].sample(frac=1, random_state=0)


def ours(places: int, neighbours: int | None = None, shuffled: bool = False):
    table = pair_table(places, neighbours)
    table = untidy(table) if shuffled else table

    def fit():
        fitted = flows.fit_gravity(table, **ROLES, predictors=PREDICTORS)
        return fitted.coefficients[["estimate", "std_error"]].to_numpy()

    return fit


def pyfixest(places: int, shuffled: bool):
    import pyfixest

    table = untidy(pair_table(places)) if shuffled else pair_table(places)
    formula = f"count ~ {' + '.join(PREDICTORS)} | origin + destination"

    def fit():
        hc0 = pyfixest.ssc(k_adj=False, G_adj=False)
        fitted = pyfixest.fepois(formula, table, vcov="hetero", ssc=hc0)
        return np.column_stack([fitted.coef(), fitted.se()])

    return fit


def fixest(places: int, shuffled: bool) -> Measurement | None:
    """Timed inside R, warm, on one thread."""
    if not shutil.which("Rscript"):
        return None
    with TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "pairs.csv")
        script.write_text(FIXEST)
        (untidy(pair_table(places)) if shuffled else pair_table(places)).to_csv(data, index=False)
        output = subprocess.run(["Rscript", script, data], capture_output=True, check=True).stdout
    seconds, megabytes, *answer = map(float, output.split())
    return Measurement(seconds, megabytes, np.reshape(answer, (2, -1)).T)


def comparisons() -> Iterator[Comparison]:
    for shuffled, form in ((False, "every pair in order"), (True, "shuffled, no round trips")):
        own = measure(ours, 1_000, None, shuffled, repeats=5)
        peers = {
            "fixest": fixest(1_000, shuffled),
            "pyfixest": measure(pyfixest, 1_000, shuffled) if find_spec("pyfixest") else None,
        }
        for name, peer in peers.items():
            gap = np.abs(own.result - peer.result).max() if peer else 0.0
            yield Comparison(
                f"Gravity model with errors, 1,000,000 pairs, {form}",
                own,
                name,
                peer,
                agreement=f"coefficients and errors within {gap:.0e}" if peer else "",
                agrees=gap < 1e-6,
                target_speedup=5,
                target_megabytes=1_000,
            )
    sparse = measure(ours, 20_000, 100, repeats=2)
    estimates, errors = sparse.result.T
    distance = np.abs((estimates - TRUTH) / errors).max()
    yield Comparison(
        "Gravity model, 20,000 zones, 2,000,000 pairs",
        sparse,
        agreement=f"simulated truth within {distance:.1f} standard errors",
        agrees=distance < 4,
        target_megabytes=2_000,
    )


def _scaled(scale: int) -> pd.DataFrame:
    return pair_table(round(DEFAULT_PLACES * scale**0.5))


def fit_gravity(scale: int):
    table = _scaled(scale)
    return lambda: flows.fit_gravity(table, **ROLES, predictors=PREDICTORS).converged


def fit_multilevel(scale: int):
    table = _scaled(scale)
    return lambda: flows.fit_multilevel(table, **ROLES, predictors=PREDICTORS).converged


def forecast_period(scale: int):
    table = _read(scale)
    return lambda: flows.forecast_period(table).total["forecast"]


def run_scenario(scale: int):
    table = _read(scale)
    changes = pd.DataFrame({"change": ["distance"], "place": ["0"], "factor": [0.8]})
    return lambda: flows.run_scenario(table, changes).altered["change"]


def _read(scale: int) -> flows.Flows:
    with TemporaryDirectory() as folder:
        return flows.read_flows(**chapter_input(scale, Path(folder)))


def read_flows(scale: int):
    folder = TemporaryDirectory()
    parameters = chapter_input(scale, Path(folder.name))
    return lambda kept_alive=folder: len(flows.read_flows(**parameters).pairs)


def chapter_input(scale: int, folder: Path) -> dict[str, str]:
    """Two years of raw trips and a list of stations, with `scale` times the trips and pairs."""
    generator = np.random.default_rng(7)
    places, trips = round(DEFAULT_PLACES * scale**0.5), DEFAULT_TRIPS * scale
    points = generator.uniform(0, 0.15, (places, 2)) + np.array([2.25, 48.8])
    stations = pd.DataFrame(points, columns=["lon", "lat"]).rename_axis("station_id")
    stations.to_csv(folder / "stations.csv")
    km = np.hypot(*((points[:, None] - points) * [73, 111]).T)
    mass = generator.lognormal(0, 0.7, places)
    rate = (np.outer(mass, mass) * np.exp(-0.3 * km) * generator.gamma(5, 1, km.shape)).ravel()
    for year in (2022, 2023):
        pair = np.repeat(np.arange(len(rate)), generator.poisson(rate / rate.sum() * trips / 2))
        seconds = generator.integers(0, 365 * 86_400, len(pair)).astype("timedelta64[s]")
        rows = {"origin": pair // places, "destination": pair % places}
        frame = pd.DataFrame(rows | {"time": np.datetime64(f"{year}-01-01") + seconds})
        frame.sort_values("time").to_parquet(folder / f"trips-{year}.parquet", index=False)
    data, stations = str(folder / "trips-*.parquet"), str(folder / "stations.csv")
    return {"data": data, "places": stations, "split": "2023-01-01"}


CALLS = {
    call.__name__: call
    for call in (read_flows, fit_gravity, fit_multilevel, forecast_period, run_scenario)
}
