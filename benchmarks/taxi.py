"""The samplers beside JAGS and PyMC with nutpie, and counting beside shapely."""

import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import shapely

from benchmarks.harness import Comparison, measure
from benchmarks.taxi_forecasts import forecast_comparisons
from benchmarks.taxi_jags import PUBLISHED, run_jags
from citybook import taxi
from citybook.common.resources import book_root
from citybook.taxi.fits import convergence, draws_frame, watched_cells
from citybook.taxi.weeks import GROUP

CHAPTER = "taxi-hierarchy"
ZONES = book_root() / "data/manhattan-taxi/zones.parquet"
COLUMNS = {"time": "time", "lon": "lon", "lat": "lat", "zone_id": "zone_id"}


def city(zones=288, weeks=52):
    return taxi.simulate_weeks(taxi.simulate_rates(zones, mean=20, seed=1), weeks, seed=2)


def write_trips(path, trips, zones):
    """A year of trips in time order. Nine in ten lie near the middle of a zone."""
    rng, centres = np.random.default_rng(0), shapely.get_coordinates(shapely.centroid(zones.array))
    parts, bounds = max(trips // 500_000, 1), zones.total_bounds
    schema = pa.schema({"time": pa.timestamp("us"), "lon": pa.float64(), "lat": pa.float64()})
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for part in range(parts):
            size = trips // parts
            points = rng.choice(centres, size) + rng.normal(0, 0.003, (size, 2))
            points[::10] = rng.uniform(bounds[:2], bounds[2:], points[::10].shape)
            seconds = np.sort(part + rng.random(size)) * 365 * 86_400 / parts
            times = np.datetime64("2019-01-01", "us") + seconds.astype("timedelta64[s]")
            writer.write_table(pa.table([times, *points.T], schema=schema))


def our_count(path):
    return lambda: taxi.count_pickups(path, zones=ZONES, progress=False, **COLUMNS).counts


def boxed_count(path):
    """The fastest way that we know with shapely. It is several times as fast as a spatial join."""

    def count():
        trips, zones = pd.read_parquet(path), gpd.read_parquet(ZONES)
        lon, lat, found = trips["lon"].to_numpy(), trips["lat"].to_numpy(), np.full(len(trips), -1)
        # Where zones overlap, both sides give the point to the first, so it is written last.
        for position, shape in reversed(list(enumerate(zones.geometry))):
            west, south, east, north = shape.bounds
            near = np.flatnonzero((lat >= south) & (lat <= north) & (lon >= west) & (lon <= east))
            shapely.prepare(shape)
            found[near[shapely.contains_xy(shape, lon[near], lat[near])]] = position
        hours = trips["time"].to_numpy().astype("datetime64[h]").astype(int)[found >= 0]
        counts = np.bincount((hours - hours.min()) * len(zones) + found[found >= 0])
        hour, zone = np.divmod(np.flatnonzero(counts), len(zones))
        index = [zones["zone_id"].to_numpy()[zone], (hour + hours.min()).astype("datetime64[h]")]
        return pd.Series(counts[counts > 0], pd.MultiIndex.from_arrays(index))

    return count


def our_sampler(name):
    weeks = city()
    if name == "published":
        return lambda: taxi.fit_published(weeks).draws
    return lambda: taxi.fit_learned(weeks[:], variation=False).fitted_total


def jags_sampler():
    weeks = city()
    cells = np.divmod(list(watched_cells(weeks).values()), len(weeks.zones))
    nodes = ["b", "beta", *(f"lambda[{h + 1},{c + 1}]" for h, c in zip(*cells, strict=True))]
    options = {"alpha": np.maximum(0.2 * weeks.mean_counts, 1e-5), "warmup": 20}
    # Reading the data, compiling and warming up are not held against JAGS.
    overhead = run_jags(PUBLISHED, weeks, nodes, draws=1, **options)[1]

    def sample():
        draws, seconds = run_jags(PUBLISHED, weeks, nodes, draws=500, **options)
        first = [name for name in draws if name.startswith("b[")]
        first += [name for name in draws if name.startswith("beta[")]
        return draws[first + nodes[2:]], seconds - overhead

    return sample


def nutpie_sampler():
    """The rates are integrated out, which suits NUTS far better, and drawn afterwards."""
    import nutpie
    import pymc as pm

    weeks = city()
    counts, exposure = weeks.total_counts, weeks.total_exposure
    alpha = np.maximum(0.2 * weeks.mean_counts, 1e-5)
    with pm.Model() as model:
        b = pm.Gamma("b", 20, 4, shape=48)
        beta = pm.Gamma("beta", 1, b[GROUP], shape=168)[:, None]
        pm.NegativeBinomial("S", n=alpha, p=beta / (beta + exposure), observed=counts.astype(int))
    compiled, cells = nutpie.compile_pymc_model(model), np.array([*watched_cells(weeks).values()])

    def sample():
        options = {"chains": 1, "tune": 200, "draws": 500, "seed": 0, "progress_bar": False}
        posterior = nutpie.sample(compiled, **options).posterior
        b, beta = (posterior[name].to_numpy().swapaxes(0, 1) for name in ("b", "beta"))
        scale = 1 / (beta[..., cells // len(weeks.zones)] + exposure.take(cells))
        rates = np.random.default_rng(0).gamma((alpha + counts).take(cells), scale)
        values = np.concatenate([b, beta, rates], axis=2)
        return draws_frame(values, list(map(str, range(values.shape[2])))), None

    return sample


def sampling_comparison(ours, name, job, installed, caveat):
    """The ratio is of effective draws per second, for the median of the 256 monitored unknowns."""
    row = Comparison(
        "Li's hierarchy, 288 zones by 168 hours by 52 weeks: effective draws a second",
        ours,
        name,
        target_speedup=5,
        target_megabytes=1000,
    )
    if not installed:
        return row
    peer = measure(job, repeats=1)
    peer = replace(peer, seconds=peer.result[1] or peer.seconds)
    mine, theirs = (convergence(d).reset_index() for d in (ours.result, peer.result[0]))
    error = np.sqrt(mine["sd"] ** 2 / mine["ess"] + theirs["sd"] ** 2 / theirs["ess"])
    worst = ((mine["mean"] - theirs["mean"]).abs() / error).max()
    return replace(
        row,
        peer=peer,
        speedup=mine["ess"].median() / ours.seconds / (theirs["ess"].median() / peer.seconds),
        agreement=f"256 means within {worst:.1f} Monte Carlo errors; {caveat}",
        agrees=worst < 5,
    )


def counting_comparison(trips=10_000_000):
    with TemporaryDirectory() as folder:
        path = Path(folder, "trips.parquet")
        write_trips(path, trips, gpd.read_parquet(ZONES).geometry)
        ours, peer = measure(our_count, path), measure(boxed_count, path, repeats=2)
    mine = ours.result.set_index(["zone", "hour"])["count"]
    return Comparison(
        f"Count {trips:,} trips by coordinates",
        ours,
        "shapely.contains_xy within each zone's bounding box",
        peer,
        f"identical counts in {len(mine):,} zone-hours",
        mine.to_dict() == peer.result.to_dict(),
        target_speedup=2,
        target_megabytes=1000,
    )


def comparisons():
    yield from forecast_comparisons()
    ours = measure(our_sampler, "published")
    caveat = (
        "ours is a collapsed sampler, which draws each hour's sum of rates, and JAGS a full one"
    )
    yield sampling_comparison(ours, "JAGS", jags_sampler, shutil.which("jags"), caveat)
    caveat = "both are collapsed"
    yield sampling_comparison(ours, "PyMC with nutpie", nutpie_sampler, find_spec("nutpie"), caveat)
    learned = measure(our_sampler, "learned")
    yield Comparison("The learned hierarchy at the same size", learned, target_megabytes=1000)
    yield counting_comparison()


def scaled_city(scale):
    """Zone-hours grow with the scale, shared between more zones and more weeks."""
    zones, weeks = {1: (61, 52), 10: (305, 104), 100: (1220, 180)}[scale]
    return city(zones, weeks)


def count_pickups(scale):
    folder = TemporaryDirectory()
    write_trips(Path(folder.name, "t.parquet"), 120_000 * scale, gpd.read_parquet(ZONES).geometry)
    return lambda: len(our_count(Path(folder.name, "t.parquet"))())


def fit_published(scale):
    weeks = scaled_city(scale)
    return lambda: taxi.fit_published(weeks[:]).mean.sum()


def fit_learned(scale):
    weeks = scaled_city(scale)
    return lambda: taxi.fit_learned(weeks[:]).mean.sum()


def compare_models(scale):
    weeks = scaled_city(scale)
    return lambda: taxi.compare_models(weeks[:]).grouping


def forecast_demand(scale):
    weeks = scaled_city(scale)
    return lambda: taxi.forecast_demand(weeks[:]).total["forecast"]


_CALLS = (count_pickups, forecast_demand, fit_published, fit_learned, compare_models)
CALLS = {job.__name__: job for job in _CALLS}


def chapter_input(scale, folder):
    """A square grid of zones, whose number grows with the square root of the trips."""
    side = round(8 * scale**0.25)
    west, south = (np.indices((side, side)).reshape(2, -1) / 100 + [[2], [48]]).round(2)
    cells = shapely.box(west, south, (west + 0.01).round(2), (south + 0.01).round(2))
    zones = gpd.GeoDataFrame({"zone_id": range(side**2)}, geometry=cells, crs=4326)
    zones.to_parquet(folder / "zones.parquet")
    write_trips(folder / "trips.parquet", 120_000 * scale, zones.geometry)
    return {"data": str(folder / "trips.parquet"), "zones": str(folder / "zones.parquet")} | COLUMNS
