"""What was read, and where the trips go."""

import inspect
from functools import cached_property
from typing import Any

import pandas as pd

from citybook.flows import summaries
from citybook.flows.figures.maps import Atlas
from citybook.flows.figures.words import Words
from citybook.flows.network import Flows
from citybook.flows.reading import read_flows
from citybook.report import Report, about, capital, code, date, join, number, percent


class Narrator:
    """A report on some flows, with the words and the maps that suit them."""

    def __init__(self, report: Report, flows: Flows) -> None:
        p = self.parameters = report.parameters
        self.report, self.flows = report, flows
        self.words = Words.of(flows, p.trip_word, p.place_word, p.period_names, p.labels)
        self.area = f" in {p.area_name}" if p.area_name else ""
        self.marked = summaries.marked_pairs(flows, p.route, p.highlight)
        self.atlas = None if flows.shapes is None else Atlas(self.words, flows.places, p.tiles)

    @cached_property
    def foresees(self) -> bool:
        """Whether the record has more than one step, without which no forecast can be tested."""
        return len(self.flows.record.days) > 1

    def ends(self, row: Any) -> tuple[str, str]:
        """The origin and the destination of a row of the pairs."""
        return self.flows.pairs.at[row, "origin"], self.flows.pairs.at[row, "destination"]


def file_options(report: Report) -> dict[str, Any]:
    """The chapter's parameters that `read_flows` takes as options."""
    names = set(inspect.signature(read_flows).parameters) - {"data"}
    given = {name: value for name, value in vars(report.parameters).items() if name in names}
    return given | {"round_trips": given["round_trips"] is not False, "dialect": report.dialect}


def data(story: Narrator) -> None:
    """Describe the table, count what was left out, and map the main flows."""
    report, flows, words = story.report, story.flows, story.words
    pairs, trip, place = flows.pairs, words.trip, words.place
    report.exclude(flows.excluded)
    report.adjust(flows.adjusted)
    report.describe_data()
    _assumptions(story)
    observed = pairs.loc[pairs["exposure"] > 0, "count"].dropna()
    returning = pairs.loc[flows.round_trip, "count"].sum() / observed.sum()
    top_share = observed.nlargest(max(len(observed) // 10, 1)).sum() / observed.sum()
    later = (
        f", and {number(pairs['next_count'].sum(), 0)} in {words.second}" if flows.has_next else ""
    )
    report.say(
        f"The table has {number(len(pairs))} pairs of"
        f" {place.count(len(flows.places))}{story.area}.",
        f"It holds {trip.count(observed.sum())} in {words.first}{later}.",
        _dates(story),
        f"In {words.first}, the busiest tenth of the pairs carry {percent(top_share)} of the"
        f" {trip.many}, and {percent((observed == 0).mean())} of the pairs have none.",
        f"Round trips, which end in the {place.one} where they start, make up"
        f" {percent(returning, 1)} of the total." * bool(returning),
    )
    report.record(
        places=len(flows.places),
        pairs=len(pairs),
        next_trips=pairs["next_count"].sum() if flows.has_next else None,
        exposure_ratio=pairs["next_exposure"].max(),
        round_trip_share=returning,
        absent=flows.absent,
    )
    report.headline("trips", pairs["count"].sum(), "Trips in the first period")
    if story.atlas:
        _volumes(story, story.atlas)


def roughly(trips: float) -> str:
    """A number of trips that is an estimate: whole, and to three digits at most."""
    return about(trips, 3) if abs(trips) >= 100 else number(trips, 0)


def map_note(atlas: Atlas) -> str:
    """What a map leaves out, for its caption."""
    place = atlas.words.place
    return " Each panel is a town, and flows between towns are not drawn." * (
        len(atlas.towns) > 1
    ) + f" The map leaves out {place.count(atlas.outside)} with a remote position or none." * bool(
        atlas.outside
    )


def _volumes(story: Narrator, atlas: Atlas) -> None:
    flows, words = story.flows, story.words
    totals = summaries.place_totals(flows, flows.pairs[["count"]])["count"]
    marked = [
        (f"Largest {words.name(name)}" if name else "The chosen route", *story.ends(row))
        for name, row in story.marked.items()
    ]
    titles = f"{capital(words.trips)} between two", f"{capital(words.trips)} to or from"
    busiest = story.ends(flows.pairs.loc[~flows.round_trip, "count"].idxmax())
    named = [flows.places["departures"].idxmax(), *busiest]
    story.report.figure(
        "volumes",
        atlas.draw(
            flows.pairs.assign(value=flows.pairs["count"]),
            totals,
            titles,
            named=named,
            marked=marked,
        ),
        f"{capital(words.trips)} in {words.first}. Lines are the largest flows, up to"
        f" {atlas.lines_each} on a panel, with both directions added together. Circles show each"
        f" {words.place.one}’s total.{map_note(atlas)}",
        alt=f"A map of the main flows. The busiest is {words.place_name(totals.idxmax())}.",
        main=not (story.foresees and flows.calendar) and not story.parameters.scenario,
    )


def _dates(story: Narrator) -> str:
    if (calendar := story.flows.calendar) is None:
        return ""
    days, (first, second) = calendar.period.days, calendar.lengths
    gaps = join((date(*gap) for gap in calendar.period.gaps), most=3)
    return (
        f"The record covers {date(days[0], days[-1])}."
        + f" It has {number(first)} observed days before {date(calendar.split)}, and"
        f" {number(second)} from then on."
        * bool(second)
        + f" Its gaps ({gaps}) count as unobserved." * bool(gaps)
    )


def _assumptions(story: Narrator) -> None:
    report, flows, words = story.report, story.flows, story.words
    guessed = [
        f"{code(used if isinstance(used, str) else ','.join(used))} as {code(role)}"
        for role, used in vars(flows.columns).items()
        if used and used != role and not getattr(story.parameters, role)
    ]
    report.assume(f"Going by the column names, we take {join(guessed)}." * bool(guessed))
    report.assume(str(flows.time_example or ""))
    placing = {
        "zones": f"Each end of a trip belongs to the {words.place.one} that contains it.",
        "nearest": f"Each end of a trip belongs to the nearest {words.place.one} within 200 m.",
        "cells": f"Positions are grouped in square cells of {flows.cell_km or 0:g} km.",
    }
    report.assume(placing.get(flows.rule, ""))
    if flows.calendar is None and flows.has_next:
        report.assume("The input has no dates, so we take the two periods to be equally long.")
    late: pd.Series = flows.places["opened"].dropna().sort_values()
    if len(late):
        openings = (f"{words.place_name(place)} on {date(day)}" for place, day in late.items())
        report.assume(
            f"Taken to have opened on the day of its first trip: {join(openings, most=3)}."
        )
