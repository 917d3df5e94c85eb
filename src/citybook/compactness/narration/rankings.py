"""The places, their order, and how far that order can be trusted."""

import pandas as pd

from citybook.compactness.evaluation import alike, judge_detail, judge_trend
from citybook.compactness.examples import across_the_range, neighbourhoods
from citybook.compactness.figures import charts, shapes
from citybook.compactness.figures.shapes import length
from citybook.compactness.indices import INDICES, equal_area_circles, leading_index
from citybook.compactness.projection import local_shapes
from citybook.compactness.reading import Places
from citybook.compactness.regression import FEWEST_PLACES
from citybook.report import Column, Noun, Report, capital, code, join, number, percent, strong

_NOUNS = ("district", "city", "town", "ward", "zone", "county", "borough", "precinct", "tract")
_ENDS = 5


def called(place: object) -> str:
    """A bare number reads badly as a name in a sentence."""
    return f"place {place}" if str(place).replace(".", "").isdigit() else str(place)


def noun(given: Places) -> Noun:
    """What the places are called, if the heading of their names says."""
    heading = given.columns.get("dissolve", given.columns.get("name", "")).casefold()
    return Noun(heading if heading in _NOUNS else "place")


def data(report: Report, given: Places, places: pd.DataFrame) -> None:
    """Where the places come from, and what was done to them."""
    report.describe_data()
    report.exclude(given.excluded | places.attrs.get("excluded", {}))
    report.adjust(given.adjusted)
    used = [f"{role} from {code(column)}" for role, column in given.columns.items()]
    merged = f", made from {number(given.rows)} rows" if given.rows > len(places) else ""
    known = places.get("population", pd.Series()).dropna()
    report.say(
        f"We measure {noun(given).count(len(places))}{merged}.",
        "" if report.dataset or not used else f"We take {join(used)}.",
        f"Populations run from {number(known.min(), 0)} to {number(known.max(), 0)}."
        if len(known) > 1
        else "",
    )


def ranking(report: Report, given: Places, places: pd.DataFrame) -> None:
    """The first findings, the ranking, and the map or the outlines behind it."""
    index, word = leading_index(places), noun(given)
    ranked = places.sort_values(index.name, ascending=False, kind="stable")
    ranked.insert(0, "rank", range(1, len(ranked) + 1))
    _answer(report, ranked, word)
    if given.shapes is not None:
        _outlines(report, given, places)
    headings: dict[str, Column | str] = {
        "rank": "Rank",
        "name": capital(word.one),
        "area_km2": "Area (km²)",
        index.distance: "Mean distance (km)",
        **{each.name: Column(capital(each.name), 2) for each in INDICES},
    }
    cut = len(ranked) > 2 * _ENDS + 2
    report.table(
        "ranking",
        pd.concat([ranked.head(_ENDS), ranked.tail(_ENDS)]) if cut else ranked,
        f"The {f'five most and five least compact {word.many}' if cut else word.many}, in order of "
        f"{index.name}. A circle scores 1.",
        {name: heading for name, heading in headings.items() if name in ("name", *ranked)},
        main=True,
    )
    for name in ("ranking", "indices"):
        report.export(name, ranked)
    measured = [each.name for each in INDICES if each.name in places]
    report.headline("places", len(places), "Places")
    for name in measured:
        report.headline(f"median_{name}", places[name].median(), f"Median {name}")
    if "area_km2" in places:
        measured += ["area_km2", index.distance]
        distance = places[index.distance].median()
        report.headline(f"median_{index.distance}", distance, "Typical mean distance (km)")
    for place, row in places[measured].iterrows() if len(places) <= 5 else []:
        report.record(**row.add_suffix(f" of {place}" if len(places) > 1 else ""))


def _answer(report: Report, ranked: pd.DataFrame, word: Noun) -> None:
    index = leading_index(ranked)
    scores, (best, worst) = ranked[index.name], map(called, ranked.index[[0, -1]])
    single = len(ranked) == 1
    report.title(
        f"How compact {f'is {best}' if single else f'are these {word.count(len(ranked))}'}?"
    )
    if not single:
        report.finding(
            f"All {word.count(len(ranked))} are about equally compact."
            if alike(scores)
            else f"Of {word.count(len(ranked))}, {strong(best)} is the most compact "
            f"({number(scores.iloc[0], 2)}) and {strong(worst)} the least "
            f"({number(scores.iloc[-1], 2)}).",
        )
    report.finding(
        f"{strong(capital(best)) if single else f'The typical {word.one}'} scores",
        f"{number(scores.median(), 2)} for {index.name}, where a circle scores 1.",
        f"That means that its {index.distance_in_words} is {percent(1 / scores.median() - 1)}",
        "longer than it would be in a circle of the same area.",
        f"That distance is {'' if single else 'typically '}{length(ranked[index.distance].median())}."
        if "area_km2" in ranked
        else "",
    )
    report.trust(
        "Distances are straight lines, and take no account of streets or bridges. A low score may",
        "be the work of a coast or a valley, and is not by itself a sign of a badly drawn boundary.",
    )


def _outlines(report: Report, given: Places, places: pd.DataFrame) -> None:
    assert given.shapes is not None
    word, shown, groups = (
        noun(given),
        across_the_range(places),
        neighbourhoods(given.shapes, places),
    )
    if groups:
        report.figure(
            "map",
            shapes.map_figure(given.shapes, places["cohesion"]),
            f"Where the compact {word.many} are. Darker ones are less compact.",
            alt=f"A map of the {word.count(len(places))}, coloured by cohesion.",
            main=True,
        )
    report.figure(
        "gallery",
        shapes.gallery_figure(local_shapes(given.shapes.loc[shown]), places.loc[shown]),
        (
            f"{len(shown)} of the {word.many}, from most to least compact. "
            * (len(shown) < len(places))
        )
        + "Each outline is shown with the circle of the same area, north up, at a scale of its own.",
        alt=f"Outlines under circles: {join(shown, most=12)}.",
        main=not groups,
    )
    report.layer("shapes", given.shapes.to_frame("geometry").join(places))
    report.layer("circles", equal_area_circles(places).to_frame("geometry"))
    largest = places["area_km2"].max() / places["area_km2"].sum()
    if len(places) > 2 and largest > 0.75 and not {"name", "dissolve"} & set(given.columns):
        advice = (
            f"One row holds {percent(largest)} of all the area. If the rows are pieces of one "
            f"place, set {code('dissolve')} to true to measure them together."
        )
        report.diagnose("Rows may be pieces of one place", True, advice)
        report.trust(advice)


def size(report: Report, given: Places, places: pd.DataFrame) -> None:
    """Compactness against area, with every place to be looked up on the web."""
    name, word, area = leading_index(places).name, noun(given), places.get("area_km2")
    if (
        area is None
        or len(places) < FEWEST_PLACES
        or alike(places[name])
        or alike(area / area.max())
    ):
        return
    from citybook.compactness.figures.explorer import MOST_PLACES, explorer

    report.figure(
        "size",
        charts.size_figure(places),
        f"The {name} of each {word.one} against its area."
        + f" On the web there are {MOST_PLACES}, evenly spread by rank."
        * (len(places) > MOST_PLACES),
        alt=f"A scatter of {name} against area, with the extremes named.",
        interactive=explorer(places, given.shapes, capital(word.one)),
        main=given.shapes is None,
    )
    together = places[name].rank().corr(area.rank())
    verdicts = {
        "up": f"Larger {word.many} tend to be more compact",
        "down": f"Larger {word.many} tend to be less compact",
        "none": "Size has little bearing on compactness here",
        "too few": f"There are too few {word.many} to tell whether size bears on compactness",
    }
    report.say(
        f"{verdicts[judge_trend(together, len(places))]}: the rank correlation with area is",
        f"{number(together, 2)}. Nothing in the score itself depends on size.",
    )


def centres(report: Report, places: pd.DataFrame) -> None:
    """Proximity to the given centres, beside proximity to the centroids."""
    if "centre_proximity" not in places:
        return
    located = places.dropna(subset="centre_proximity")
    report.exclude({"places with no centre, for proximity to one": len(places) - len(located)})
    if len(located):
        worst = located.loc[(located["centre_proximity"] / located["proximity"]).idxmin()]
        report.record(median_centre_proximity=located["centre_proximity"].median())
        report.say(
            f"Measured to the given centre, {'the median ' * (len(located) > 1)}proximity is",
            f"{number(located['centre_proximity'].median(), 2)}, against",
            f"{number(located['proximity'].median(), 2)} to the centroid.",
            f"The centre is worst placed for {called(worst.name)}, where proximity goes from "
            f"{number(worst['proximity'], 2)} to {number(worst['centre_proximity'], 2)}."
            * (len(located) > 1),
        )


def detail(report: Report, simpler: pd.DataFrame | None) -> None:
    """How much each score owes to the fineness of the drawing."""
    if simpler is None:
        report.trust("The scores are taken as given: there are no outlines to check them against.")
        return
    verdict, moved = judge_detail(simpler)
    count = simpler["shape"].nunique()
    verdicts = {
        "ragged": "So compare scores that use the perimeter only between maps of equal detail.",
        "plain": "These outlines are plain enough for either to be used.",
        "thin": "These outlines are so thin that both depend on how finely they are drawn.",
    }
    report.trust(
        f"We smoothed {f'{count} of the outlines' if count > 1 else 'the outline'} and measured again.",
        f"Cohesion {'typically ' * (count > 1)}moved by {percent(moved['cohesion'], 1)}. The usual",
        f"simple score, which compares area with perimeter, moved by {percent(moved['polsby_popper'])}.",
        verdicts[verdict],
    )
    report.export("simplification", simpler.drop(columns="outline"))
    report.record(polsby_popper_change=moved["polsby_popper"], cohesion_change=moved["cohesion"])
