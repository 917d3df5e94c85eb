"""The answer: the findings, the map, the shortlist, and the files that go with them."""

from typing import Any

import pandas as pd

from citybook.report import Column, Report, about, join, number, plural, see, strong
from citybook.similarity import figures, summaries
from citybook.similarity.forecasts import TwinForecast
from citybook.similarity.narration.data import outcome_name
from citybook.similarity.narration.evidence import match, share_below, some_of
from citybook.similarity.search import TwinSearch
from citybook.similarity.sites import BEST

_LIKENESS = {
    "close": "a close twin",
    "good": "a good likeness",
    "partial": "only a partial likeness",
    "poor": "a poor likeness",
}
_FORECAST = {"predicted": "Forecast", "lower": "From", "upper": "To", "actual": "Actual"}
_MOST_EXPLORED, _MOST_EXPLORED_SITES = 3_000, 12


def answer(
    report: Report, search: TwinSearch, survived: pd.DataFrame, forecast: TwinForecast | None
) -> None:
    """The title, the findings, the main figure and the main table."""
    listed, places = summaries.explain(search, survived), summaries.best_rows(search)
    if forecast:
        listed, places = (table.join(forecast.at(table["row"])) for table in (listed, places))
    given, sites = report.parameters, list(search.skill.columns)
    there = given.target_name or (given.origin_name if not search.study.regions[1:] else None)
    there = f" in {there}" if there else ""
    report.title(f"Which places{there} are most like {join(sites, most=2)}?")
    _findings(report, search, listed, there, forecast)
    useful = bool(forecast and forecast.verdict.predicts)
    if search.shown:
        _figure(report, search, places, useful)
        _tables(report, search, listed, useful)
    _export(report, search, listed, places)
    leader: Any = listed.reset_index().iloc[0] if search.shown else {}
    report.record(best_twin=leader.get("place"), best_twin_site=leader.get("site"))
    report.record(best_skill=leader.get("skill"), best_distance=leader.get("distance"))
    label = "Pairs of places that are less alike than the best twin"
    report.headline("best_closer_than", leader.get("closer_than"), label, percent=True)
    report.headline("firm_twins", int(listed["firm"].sum()), "Firm twins")
    if forecast:
        label = f"Forecast of {outcome_name(report)} at the best twin"
        report.headline("best_forecast", leader.get("predicted") if useful else None, label)


def _findings(
    report: Report,
    search: TwinSearch,
    listed: pd.DataFrame,
    there: str,
    forecast: TwinForecast | None,
) -> None:
    for site in search.shown:
        own, parts = listed.loc[site], search.sites.parts.loc[[site], "name"]
        leader, among = own.loc[1], f" ({join(parts, most=3)})" if len(parts) > 1 else ""
        report.finding(
            f"The place{there} most like {site}{among} is {strong(leader['place'])}.",
            "There are too few places to say how close a likeness that is."
            if leader["likeness"] == "too few"
            else f"It is {_LIKENESS[leader['likeness']]}: the two are more alike than "
            f"{share_below(leader['closer_than'])} of all pairs of places.",
            f"Next {'come' if len(own) > 2 else 'comes'} {join(own['place'].iloc[1:3])}."
            if len(own) > 1
            else "",
        )
    if unmatched := [site for site in search.skill if site not in search.matched]:
        report.finding(
            f"No candidate is left for {join(unmatched, most=4)}, so there is no twin to list."
        )
    if search.shown:
        site = search.shown[0]
        if forecast:
            _forecast_finding(report, listed.loc[site], forecast)
        report.finding(*match(search, site))
        _firm_finding(report, search, listed.loc[site], site)
    target, given = search.study.target, search.study.target.source.about["place"]
    if not target.zoom and len(lost := given[~given.isin(target.about["place"])]):
        report.assume(f"Not ranked, for want of any figures: {join(lost, most=4)}.")
    if BEST in search.skill:
        count = plural(len(search.sites.parts), "site")
        report.assume(f"The best sites are the {count} with the highest {outcome_name(report)}.")
    report.exclude({f"places within {search.exclude_km:g} km of an existing site": search.too_near})


def _firm_finding(report: Report, search: TwinSearch, listed: pd.DataFrame, site: str) -> None:
    if listed["firm"].isna().any() or len(listed) == 1:
        return
    firm, test = (
        listed["place"][listed["firm"]],
        "keeps its rank" if search.lists_all(site) else "stays on the list",
    )
    report.finding(
        f"A twin is firm if it {test} through every change that we made to the search. For {site},",
        f"that is true of {some_of(len(firm), len(listed), 'twin')}"
        + (f": {join(firm, most=3)}." if 0 < len(firm) < len(listed) else "."),
    )


def _forecast_finding(report: Report, listed: pd.DataFrame, forecast: TwinForecast) -> None:
    name, actual = outcome_name(report), forecast.fit.held_out["actual"]
    if not forecast.verdict.predicts:
        report.finding(
            f"Twins give no clear guide to {name}, so the list shows no forecast.",
            f"The {plural(len(actual), 'known site')} average {about(actual.mean(), 3)}.",
        )
        return
    first, top = listed.loc[1], listed.loc[listed["predicted"].idxmax()]
    coverage = (forecast.transfer or forecast.verdict).coverage
    span = f"from {about(first['lower'], 3)} to {about(first['upper'], 3)}"
    known = listed.dropna(subset="actual") if "actual" in listed else listed.iloc[:0]
    held = known["actual"].between(known["lower"], known["upper"]).sum() if len(known) else 0
    report.finding(
        f"At {first['place']}, the forecast of {name} is {strong(about(first['predicted'], 3))},",
        f"with a range {span} that is too narrow to rely on."
        if coverage.outcome == "too narrow"
        else f"and nine times in ten the truth lies {span}.",
        f"The known sites average {about(actual.mean(), 3)}.",
        f"The list’s highest forecast is {about(top['predicted'], 3)}, at {top['place']}."
        if top["place"] != first["place"]
        else "",
        f"The range holds the actual figure for {some_of(held, len(known), 'twin')} where "
        "it is known."
        if len(known)
        else "",
    )


def _figure(report: Report, search: TwinSearch, places: pd.DataFrame, useful: bool) -> None:
    from citybook.similarity.figures.interactive import explorer

    sites = search.matched[:_MOST_EXPLORED_SITES]
    offered = places.loc[sites].groupby("site", sort=False).head(_MOST_EXPLORED // len(sites))
    columns: dict[str, Column | str] = {
        "rank": Column("Rank", 0),
        "distance": Column("Difference", 2),
        "closer_than": Column("Pairs that are less alike", 1, percent=True),
    }
    columns |= {name: heading for name, heading in _FORECAST.items() if useful and name in places}
    mapped = search.study.target.has_positions
    figure = (
        figures.twin_maps(search, places, tiles=report.parameters.tiles)
        if mapped
        else figures.twin_bars(search, places)
    )
    caption = [
        "The twins. Darker places are more like the site." if mapped else "The twins.",
        "Stars mark the sites." if len(figures.nearby_sites(search)) else "",
        "A difference of 0 is identical, and two places picked at random differ by about",
        f"{number(pd.Series(search.ordinary).median(), 1)}.",
        f"On the web you can choose among the best {number(len(offered) // len(sites))}."
        if len(offered) < len(places.loc[sites])
        else "",
    ]
    alt = (
        f"{'Maps' if mapped else 'Bars'} of how much each place differs from {join(search.shown)}."
    )
    interactive, words = explorer(search, offered, columns), " ".join(filter(None, caption))
    report.figure("skill", figure, words, alt=alt, interactive=interactive, main=True)


def _tables(report: Report, search: TwinSearch, listed: pd.DataFrame, useful: bool) -> None:
    columns: dict[str, Column | str] = {"rank": "Rank", "place": "Place"}
    if (listed["likeness"] != "too few").all():
        columns["likeness"] = "Likeness"
    for name, heading in (("matches", "Most alike in"), ("differs", "Least alike in")):
        columns[name] = Column(heading, format=lambda reasons: reasons.split("; ")[0])
    for name, heading in _FORECAST.items():
        if useful and name in listed:
            columns[name] = Column(heading, format=lambda value: about(value, 3))
    note = (
        f" The figures are {outcome_name(report)}, with a range that is meant to hold nine "
        "times in ten."
        if useful
        else ""
    )
    tables = [listed.loc[site].drop(columns="row") for site in search.shown]
    captions = [f"The twins of {site}.{note}" for site in search.shown]
    rows = min(len(tables[0]), 10)
    if len(tables) > 1:
        report.say(
            f"{see('tbl-shortlist', start=True)} lists the twins of {search.shown[0]}, and "
            f"{see('tbl-twins-2')} those of {search.shown[1]}."
        )
    report.table(
        "shortlist", listed.drop(columns="row"), captions[0], columns, rows=rows, main=True
    )
    report.export("twins-1", tables[0])
    if len(tables) > 1:
        report.table("twins-2", tables[1], captions[1], columns, rows=10)
    if len(search.skill.columns) > 2:
        headings = {"site": "Site", "place": "Best twin", "likeness": "Likeness"}
        best = listed.xs(1, level="rank").drop(columns="row")
        report.table("best-twins", best, "The best twin of each site.", headings)


def _export(report: Report, search: TwinSearch, listed: pd.DataFrame, places: pd.DataFrame) -> None:
    target, scores = search.study.target, summaries.scored_cells(search)
    if not search.shown:
        report.export("shortlist", listed.drop(columns="row"))
    report.export("places", places.drop(columns="row"))
    report.export("comparisons", summaries.comparisons(search))
    report.export("scores", scores.filter(regex="^(place|skill)$|^skill: "))
    for name, table in (("scores", scores), ("shortlist", listed)):
        if target.has_positions and len(table):
            report.layer(name, summaries.with_shapes(table, target))
