import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ORACLES = Path(__file__).parent / "oracles"


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parent / "cases"


@pytest.fixture
def roles():
    return {"count": "count", "origin": "origin", "destination": "destination"}


@pytest.fixture
def pairs():
    """A simulated table of 25 places that lacks a fifth of its pairs."""
    return pd.read_csv(ORACLES / "pairs.csv")


@pytest.fixture
def oracle():
    return lambda name: json.loads((ORACLES / f"{name}.json").read_bytes())


@pytest.fixture
def stations():
    points = np.random.default_rng(1).uniform(0, 0.06, (8, 2)) + np.array([2.3, 48.8])
    ids = ["06075", "5379.10", "JC105", "NA", "12", "7", "8", "9"]
    names = [f"Stop {letter}" for letter in "ABCDEFGH"]
    return pd.DataFrame({"id": ids, "name": names, "lon": points[:, 0], "lat": points[:, 1]})


@pytest.fixture
def trips(stations):
    """Thirty days of trips from 1 March 2022, evenly among the stations, with their positions."""
    generator = np.random.default_rng(2)
    start, end = generator.integers(0, len(stations), (2, 6_000))
    seconds = np.sort(generator.integers(0, 30 * 86_400, len(start)))
    frame = {"time": pd.Timestamp("2022-03-01") + pd.to_timedelta(seconds, "s")}
    for side, prefix, chosen in (("origin", "a", start), ("destination", "b", end)):
        place = stations.iloc[chosen].reset_index()
        frame |= {side: place["id"], f"{prefix}x": place["lon"], f"{prefix}y": place["lat"]}
    return pd.DataFrame(frame)
