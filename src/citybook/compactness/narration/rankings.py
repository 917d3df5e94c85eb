"""The places, their order, and how far that order can be trusted."""

import pandas as pd

from citybook.compactness.evaluation import alike, judge_trend
from citybook.compactness.examples import across_the_range
from citybook.compactness.figures import charts, maps, shapes
from citybook.compactness.figures.shapes import length
from citybook.compactness.indices import INDICES, SCORES, equal_area_circles, leading_index
from citybook.compactness.narration.wording import called, headings, noun
from citybook.compactness.projection import local_shapes
from citybook.compactness.reading import Places
from citybook.compactness.regression import FEWEST_PLACES
from citybook.report import Report, capital, code, join, number, percent, strong

_ENDS, _MOST_ON_WEB_MAP = 5, 2500
_ROLES = {"name": "names", "population": "populations", "plan": "plans", "people": "people"}


def data(report: Report, given: Places, places: pd.DataFrame) -> None:
    """Where the places come from, and what was done to them."""
    report.describe_data()
    report.exclude(given.excluded | places.attrs.get("excluded", {}))
    report.adjust(given.adjusted)
    report.trust(
        "Distances are straight lines, and take no account of streets or bridges. A low score may",
        "be the work of a coast or a valley, and does not by itself show a badly drawn boundary.",
    )
    used = [f"{_ROLES.get(role, role)} from {code(name)}" for role, name in given.columns.items()]
    merged = f", made from {number(given.rows)} rows" if given.rows > len(places) else ""
    plans = f" in {places['plan'].nunique()} plans" if "plan" in places else ""
    known = places.get("population", pd.Series()).dropna()
    report.say(
        f"We measure {noun(given).count(len(places))}{plans}{merged}.",
        "" if report.dataset or not used else f"We take {join(used)}.",
        f"Populations run from {number(known.min(), 0)} to {number(known.max(), 0)}."
        if len(known) > 1
        else "",
    )


def ranking(report: Report, given: Places, places: pd.DataFrame) -> None:
    """The ranking, and the map or the outlines behind it."""
    index, word = leading_index(places), noun(given)
    ranked = _ranked(places)
    if given.shapes is not None:
        _outlines(report, given, places)
    if given.shapes is None:
        _size(report, given, places)
    columns, key = headings(ranked, 2)
    area = {"area_km2": "Area (km²)"} if "area_km2" in ranked and "people" not in ranked else {}
    cut = len(ranked) > 2 * _ENDS + 2
    report.table(
        "ranking",
        pd.concat([ranked.head(_ENDS), ranked.tail(_ENDS)]) if cut else ranked,
        f"The {f'five most and five least compact {word.many}' if cut else word.many}, in order of "
        f"{index.name}. {key}",
        {"rank": "Rank", "name": capital(word.one), **area, **columns},
        main="plan" not in places,
    )
    for name in ("ranking", "indices"):
        report.export(name, ranked)
    measured = [each.name for each in INDICES if each.name in places]
    report.headline("places", len(places), "Places")
    report.record(**places[[n for n in SCORES if n in places]].median().add_prefix("median_"))
    report.headline(f"median_{index.name}", places[index.name].median(), f"Median {index.name}")
    if "area_km2" in places:
        measured += ["area_km2", index.distance]
        distance = places[index.distance].median()
        report.headline(f"median_{index.distance}", distance, "Typical mean distance (km)")
    for place, row in places[measured].iterrows() if len(places) <= 5 else []:
        report.record(**row.add_suffix(f" of {place}" if len(places) > 1 else ""))


def answer(report: Report, given: Places, places: pd.DataFrame) -> None:
    """The title and the first findings, unless plans are compared."""
    if "plan" in places:
        return
    ranked = _ranked(places)
    index, word, single = leading_index(ranked), noun(given), len(ranked) == 1
    scores, everyone = ranked[index.name], word.count(len(ranked))
    best, worst = (called(given, name) for name in ranked.index[[0, -1]])
    report.title(f"How compact is {best}?" if single else f"How compact are these {everyone}?")
    if not single:
        report.finding(
            f"All {everyone} are about equally compact."
            if alike(scores)
            else f"Of {everyone}, {strong(best)} is the most compact and {strong(worst)} the "
            f"least. They score {number(scores.iloc[0], 2)} and {number(scores.iloc[-1], 2)}.",
        )
    middle = round(scores.median(), 2) or scores.median()  # so that the reader's sum agrees
    report.finding(
        f"{strong(capital(best)) if single else f'The typical {word.one}'} scores",
        f"{number(middle, 2)} for {index.name}, where a circle scores 1. So its",
        f"{index.distance_in_words} is {percent(1 / middle - 1)} longer than it would be in a",
        "circle of the same area.",
        f"That distance is {'typically ' * (not single)}{length(ranked[index.distance].median())}."
        if "area_km2" in ranked
        else "",
    )


def _ranked(places: pd.DataFrame) -> pd.DataFrame:
    ranked = places.sort_values(leading_index(places).name, ascending=False, kind="stable")
    ranked.insert(0, "rank", range(1, len(ranked) + 1))
    return ranked


def _outlines(report: Report, given: Places, places: pd.DataFrame) -> None:
    assert given.shapes is not None
    word, groups = noun(given), maps.map_groups(given.shapes, places)
    if groups:
        from citybook.compactness.figures.explorer import map_explorer

        few = len(places) <= _MOST_ON_WEB_MAP
        report.figure(
            "map",
            maps.map_figure(given.shapes, places, groups),
            f"The {word.many}, coloured by cohesion. Darker ones are less compact.",
            alt=f"{'Maps' if len(groups) > 1 else 'A map'} of the {word.count(len(places))}.",
            interactive=map_explorer(places, given.shapes, groups, word.one) if few else None,
            main=True,
        )
    shown = across_the_range(places, 8 if groups else 12)
    if not groups or len(places) > len(shown):
        some = f"Some of the {word.many}, from most to least compact. "
        report.figure(
            "gallery",
            shapes.gallery_figure(local_shapes(given.shapes.loc[shown]), places.loc[shown]),
            some * (len(shown) < len(places))
            + "Each outline has the circle of the same area, and a scale of its own. North is up.",
            alt=f"Outlines under circles: {join(shown, most=12)}.",
            main=not groups,
        )
    if not groups or not few:
        _size(report, given, places)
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


def _size(report: Report, given: Places, places: pd.DataFrame) -> None:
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
        interactive=explorer(places, given.shapes, word.one),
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


def centres(report: Report, given: Places, places: pd.DataFrame) -> None:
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
            f"The centre is worst placed for {called(given, worst.name)}, where proximity goes "
            f"from {number(worst['proximity'], 2)} to {number(worst['centre_proximity'], 2)}."
            * (len(located) > 1),
        )
