"""The shortlist: where the twins are, why they match, and how firm they are."""

import pandas as pd

from citybook.report import Column, Report, emphasis, join, number, strong
from citybook.similarity import figures, summaries
from citybook.similarity.search import Search


def twins(report: Report, search: Search) -> None:
    """The findings, the map and the files of the shortlist."""
    target, listed, skill = search.study.target, search.listed, search.twins.skill
    for site in search.shown:
        places = listed.loc[site, "place"]
        report.finding(
            f"The place most like {site} is {strong(places[1])}.",
            f"After it: {join(places.iloc[1:3])}." if len(places) > 1 else "",
        )
    if unmatched := [site for site in skill if site not in search.matched]:
        report.finding(f"For {join(unmatched, most=4)}, there is no twin to list.")
    if search.shown and target.has_positions:
        report.figure(
            "skill",
            figures.skill_maps(
                target, skill, search.best, search.shown, tiles=report.parameters.tiles
            ),
            "Skill, where it is positive. The numbers are ranks in the shortlist.",
            alt=f"Maps of the twins of {join(search.shown)}, darker where the skill is higher.",
            interactive=figures.skill_explorer(target, skill, listed, search.matched),
            main=True,
        )
    elif search.shown:
        figure = figures.skill_dots(search.best, search.shown)
        alt = f"Bars of skill for the twins of {join(search.shown)}."
        report.figure("skill", figure, "The skill of the best twins.", alt=alt, main=True)
    report.export("shortlist", listed)
    report.export("comparisons", summaries.comparisons(search.best, search.sites, target))
    scores = summaries.scored_rows(search.twins, target)
    report.export("scores", pd.DataFrame(scores).filter(regex="^(place|skill)$|^skill: "))
    if target.has_positions:
        report.layer("scores", scores)
        if search.matched:
            report.layer("shortlist", summaries.shortlist_layer(listed, target))
    if len(skill.columns) > 2 and search.matched:
        headings = {"site": "Site", "place": "Best twin", "skill": "Skill"}
        report.table("best-twins", listed.xs(1, level="rank"), "Each site’s best twin.", headings)
    leader = listed.reset_index().iloc[0] if search.matched else {}
    report.record(**{"best_twin": leader.get("place"), "best_twin_site": leader.get("site")})
    report.record(best_skill=leader.get("skill"))


def reasons(report: Report, search: Search) -> None:
    """The variables on which the twins match their sites, and those on which they differ."""
    for order, site in enumerate(search.shown, start=1):
        gaps = search.best.differences.loc[site].median().dropna()
        widest, close = gaps.abs().idxmax(), int((gaps.abs() < summaries.CLOSE).sum())
        report.say(
            f"The typical twin of {site} matches it on",
            f"{summaries.some_of(close, len(gaps), 'variable')}.",
            f"The widest difference is in {emphasis(widest)}: {number(gaps[widest], 1)} sd.",
        )
        headings: dict[str, Column | str] = {"rank": "Rank", "place": "Place"}
        headings |= {"skill": Column("Skill", 2), "matches": "Matches on", "differs": "Differs on"}
        report.table(f"twins-{order}", search.listed.loc[site], f"The twins of {site}.", headings)
    if search.shown:
        report.figure(
            "differences",
            figures.differences(search.best, search.unusual, search.shown),
            "How each twin differs from its site. Pale squares match, red is higher than the site "
            "and blue is lower. A cross marks a missing value.",
            alt="A grid of twins by variables, coloured by the difference from the site.",
        )


def firmness(report: Report, search: Search) -> None:
    """How many of the twins the members agree on."""
    if search.shown:
        stays = search.listed.loc[search.shown, "stays"]
        firm = summaries.some_of(int((stays >= 0.9).sum()), len(stays), "twin")
        report.trust(f"Nine members in ten would list {firm}.")
