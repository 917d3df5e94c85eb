"""What a scenario changes, and who gains and loses."""

from dataclasses import replace

import numpy as np
import pandas as pd

from citybook.flows.narration.data import Narrator, map_note, roughly
from citybook.flows.scenarios import Scenario
from citybook.report import Column, capital, join, number, percent

_CHANGES = {
    "before": Column("Before", 0),
    "after": Column("After", 0),
    "change": Column("Change", 0, signed=True),
    "lower": Column("90% interval from", 0, signed=True),
    "upper": Column("to", 0, signed=True),
}


def what_if(story: Narrator, scenario: Scenario | None) -> None:
    """Tabulate and map the flows before and after."""
    if scenario is None:
        return
    report, words, places = story.report, story.words, scenario.places
    pairs = _largest_first(scenario.pairs, scenario.pairs["change"].abs())
    names = {f"{side}_name": pairs[side].map(places["name"]) for side in ("origin", "destination")}
    moved = _moved(scenario)
    leads = not story.foresees
    report.table(
        "scenario",
        pairs.assign(**names),
        f"The pairs that the scenario changes most: the model’s {words.trips} in {words.first}.",
        {"origin_name": "From", "destination_name": "To"} | _CHANGES,
        rows=8,
        main=leads and moved.empty,
    )
    both = places["change"] + places["arrivals_change"]
    ranked = _largest_first(places.drop(columns=["lon", "lat"], errors="ignore"), both.abs())
    if moved.empty:
        report.export("scenario-places", ranked)
    else:
        side = _side(scenario)
        report.table(
            "scenario-places",
            ranked,
            f"The {words.places} that gain and lose most: {words.trips} {'to' if side else 'from'}"
            f" each, in {words.first}.",
            {"name": capital(words.place.one)} | {side + k: v for k, v in _CHANGES.items()},
            rows=8,
            main=leads,
        )
    if story.atlas and pairs["change"].abs().max() > 1e-6:
        atlas, links = replace(story.atlas, places=places), pairs.assign(value=pairs["change"])
        titles = f"Change in {words.trips}", f"At a {words.place.one}"
        named = [*moved.index[:3]] or [*pairs.iloc[0][["origin", "destination"]]]
        report.figure(
            "scenario",
            atlas.draw(links, both.where(both.index.isin(moved.index), 0), titles, named=named),
            f"The largest changes under the scenario, with both directions added.{map_note(atlas)}",
            alt="A map with red lines for the flows that grow, and blue for those that shrink.",
            main=not (story.foresees and story.flows.calendar),
        )
    altered = scenario.altered
    if altered["before"] > 0 and moved.empty:
        report.say(
            "On the pairs whose distance changes, the model alone would take the"
            f" {words.trips} from",
            f"{number(altered['before'], 0)} to {number(altered['unbalanced'], 0)}."
            " After balancing",
            f"there are {number(altered['after'], 0)}, and the other pairs make up the difference.",
        )
    report.record(scenario_altered=altered, scenario_change=pairs["change"].sum())
    adds = ~scenario.changes["change"].isin(["distance", "open", "close"])
    report.assume(
        "In the scenario, a change of distance, an opening or a closure moves trips between pairs,",
        "and adds none. Only a change of a total or of an origin’s mass can."
        if adds.any()
        else "and adds none.",
    )


def scenario_finding(story: Narrator, scenario: Scenario) -> list[str]:
    """What the scenario does, in the user's units."""
    words, altered, moved = story.words, scenario.altered, _moved(scenario)
    said, side = [], _side(scenario)
    if altered["before"] > 0:
        change, lower, upper = (
            percent(altered[name] / altered["before"], signed=True)
            for name in ("change", "lower", "upper")
        )
        said.append(
            "The pairs whose distance changes would go from"
            f" {roughly(altered['before'])} {words.trips} to"
            f" {roughly(altered['after'])}: {change} ({lower} to {upper})."
        )
    way = "arrivals" if side else "departures"
    for place, row in moved[moved["before"] + moved["arrivals_before"] == 0].head(2).iterrows():
        said.append(
            f"{capital(words.place_name(place))} would have about"
            f" {roughly(row[side + 'after'])} {way}"
            f" ({roughly(row[side + 'lower'])} to {roughly(row[side + 'upper'])})."
        )
    for place, row in moved[moved["after"] + moved["arrivals_after"] == 0].head(2).iterrows():
        lost = roughly(row[side + "before"])
        said.append(f"The {lost} {way} of {words.place_name(place)} would go elsewhere.")
    stays = (moved[[side + "before", side + "after"]] > 0).all(axis=1)
    old = moved.loc[stays, side + "change"]
    for verb, sign in (("gain", 1), ("loss", -1)):
        if len(top := (sign * old).loc[lambda change: change >= 0.5].nlargest(2)):
            each = (f"{words.place_name(place)} ({roughly(size)})" for place, size in top.items())
            said.append(f"The largest {verb} of {way} would be at {join(each, last='and then')}.")
    if abs(added := scenario.pairs["change"].sum()) >= 0.5:
        said.append(
            f"In all there would be {roughly(abs(added))}"
            f" {'more' if added > 0 else 'fewer'} {words.trips}."
        )
    opening = f"Suppose that the scenario had applied in {words.first}."
    return [opening, *(said or ["The model’s flows would not change."])]


def _moved(scenario: Scenario) -> pd.DataFrame:
    """The places whose totals change by more than rounding, the largest change first."""
    size = scenario.places[["change", "arrivals_change"]].abs().sum(axis=1)
    return _largest_first(scenario.places, size[size > 1e-6 * scenario.places["before"].max()])


def _side(scenario: Scenario) -> str:
    """The prefix of the columns of departures, or of arrivals if those change much more."""
    leaving, arriving = np.square(scenario.places[["change", "arrivals_change"]]).sum()
    return "arrivals_" * bool(arriving > 2 * leaving)


def _largest_first(frame: pd.DataFrame, size: pd.Series) -> pd.DataFrame:
    return frame.loc[size.sort_values(ascending=False, kind="stable").index]
