"""The words that the sections share."""

import re

import pandas as pd

from citybook.compactness.figures.shapes import LABELS
from citybook.compactness.reading import Places
from citybook.report import Column, Noun, join

LOOKS_AT = {
    "cohesion": "how close together its ground lies",
    "proximity": "how close its ground lies to its middle",
    "reock": "how well it fills the circle drawn round it",
    "convex_hull": "how few dents and gaps it has",
    "polsby_popper": "how short its boundary is",
}
_NOUNS = ("district", "city", "town", "ward", "zone", "county", "borough", "precinct", "tract")


def noun(given: Places) -> Noun:
    """What the places are called, if the heading of their names says."""
    heading = given.columns.get("dissolve", given.columns.get("name", "")).casefold()
    return Noun(heading if heading in _NOUNS else "place")


def called(given: Places, place: object) -> str:
    """A bare number reads badly as a name in a sentence."""
    bare = re.fullmatch(r"([\d.]+|[A-Z])( \(.*\))?", str(place))
    return f"{noun(given).one} {place}" if bare else str(place)


def headings(table: pd.DataFrame, decimals: int) -> tuple[dict[str, Column | str], str]:
    """The distances and scores that a main table shows, and the sentences that explain them."""
    columns: dict[str, Column | str] = {}
    key = ""
    if "people_distance_km" in table:
        columns = {"mean_distance_km": "Ground (km)", "people_distance_km": "People (km)"}
        key = (
            "“Ground” is the mean distance between two points, and “People” between two residents. "
        )
    elif "mean_distance_km" in table:
        columns = {"mean_distance_km": "Mean distance (km)"}
    scores = main_scores(table)
    columns |= {name: Column(LABELS[name], decimals) for name in scores}
    meanings = join(f"{LOOKS_AT[name]} ({LABELS[name]})" for name in scores)
    return columns, f"{key}A shape is scored from 0 to 1 for {meanings}."


def main_scores(table: pd.DataFrame) -> list[str]:
    """Proximity nearly repeats cohesion, so it gives way to the other scores."""
    return [n for n in LABELS if n in table and not (n == "proximity" and "reock" in table)]
