"""Plans against each other, and people against ground."""

import pandas as pd

from citybook.compactness.evaluation import direction
from citybook.compactness.figures import charts
from citybook.compactness.figures.shapes import LABELS, length
from citybook.compactness.indices import DISTANCES, SCORES
from citybook.compactness.narration.wording import LOOKS_AT, called, headings, main_scores, noun
from citybook.compactness.plans import PlanComparison
from citybook.compactness.reading import Places
from citybook.report import Column, Report, capital, join, number, percent, strong

_GROUND, _PEOPLE = "mean_distance_km", "people_distance_km"
_MOST_CHANGES = 10


def people(report: Report, given: Places, places: pd.DataFrame) -> None:
    """The distances between people, beside those between points of the ground."""
    if given.people is None:
        return
    word, peopled = noun(given), places[places["people"] > 0]
    report.exclude(
        {
            f"{word.many} with nobody in them, from the distances between people": len(places)
            - len(peopled)
        }
    )
    report.assume(
        "The people of each point are taken to live at that point, no distance from each other."
        if given.people.geom_type.str.endswith("Point").any()
        else "The people of each area are taken to be spread evenly over it. Where a boundary "
        "crosses an area, they are split in proportion to the ground on each side."
    )
    weights = peopled["people"] / peopled["people"].sum()
    between, ground, inward = weights @ peopled[[_PEOPLE, _GROUND, "people_centroid_distance_km"]]
    ratio = peopled[_PEOPLE] / peopled[_GROUND]
    most = peopled.loc[(ratio - 1).abs().idxmax()]
    (report.say if "plan" in places else report.finding)(
        "Over all the plans, two" if "plan" in places else "Two",
        f"residents of the same {word.one} live on average {strong(length(between))} apart,",
        f"and {length(inward)} from the centre of its population. Were they spread evenly over the",
        f"ground, they would be {length(ground)} apart.",
        f"Counting people matters most in {called(given, most.name)}: {length(most[_PEOPLE])} "
        f"between people, against {length(most[_GROUND])} by ground." * (len(peopled) > 1),
    )
    if "plan" not in places:
        report.record(people_centroid_distance_km=inward)
        report.headline("people_distance_km", between, "Distance between residents (km)")
    if len(peopled) > 4:
        report.figure(
            "people",
            charts.people_figure(peopled, str(most.name)),
            f"Each {word.one}’s mean distance by people and by ground. Below the grey line, people "
            "live closer together than the outline suggests.",
            alt="A scatter of the distance between people against that between points.",
        )


def plans(report: Report, given: Places, compared: PlanComparison | None) -> None:
    """The answer, where plans are compared: their summaries, and what changed."""
    if compared is None:
        return
    word, summary, old, new = noun(given), compared.summary, compared.baseline, compared.other
    known = (summary.loc[[old, new]] > 0).all()
    key = next(name for name in (_PEOPLE, *DISTANCES[:2], *SCORES) if known.get(name))
    report.title(f"Are the {word.many} more compact in {new} than in {old}?")
    _overall(report, given, compared, key)
    columns, meanings = headings(summary, 3)
    report.table(
        "plans",
        summary,
        f"The mean {word.one} of each plan. {meanings}",
        {"plan": capital(given.columns["plan"]), "places": capital(word.many), **columns},
        main=True,
    )
    for plan, row in summary.iterrows():
        report.record(**row.add_suffix(f" of plan {plan}"))
    change = summary.loc[new, key] / summary.loc[old, key] - 1
    what = "distance" if key in DISTANCES else key
    report.headline("plan_change", change, f"Change in {what} between plans", percent=True)
    for total, words in {"area_km2": "ground", "people": "people"}.items():
        if total in summary:
            both = summary.loc[[old, new], total]
            gap = 1 - both.min() / both.max() if both.max() else 0
            detail = f"The totals differ by {percent(gap, 1)}."
            report.diagnose(f"The plans cover different {words}", gap > 0.02, detail)
            if gap > 0.02:
                report.trust(f"{new} and {old} do not cover the same {words}.", detail)
    unmatched = summary.loc[[old, new], "places"].sum() - 2 * len(compared.changes)
    report.exclude({f"{word.many} in only one plan, from the table of changes": unmatched})
    if compared.changes[f"{key}_change"].notna().any():
        _changes(report, given, compared, key)


def _overall(report: Report, given: Places, compared: PlanComparison, key: str) -> None:
    word, summary, old, new = noun(given), compared.summary, compared.baseline, compared.other
    change = summary.loc[new] / summary.loc[old] - 1
    signs = direction(change)
    if key in DISTANCES:
        who = "residents of" if key == _PEOPLE else "points in"
        between = (
            f"Two {who} the same {word.one} are" if key in (_PEOPLE, _GROUND) else "The centre is"
        )
        way = {1: f"{percent(change[key], 1)} longer", -1: f"{percent(-change[key], 1)} shorter"}
        report.finding(
            f"Distances are {strong(way.get(signs[key], 'about the same'))} in {new}.",
            f"{between} on average {length(summary.loc[new, key])}",
            f"{'apart' if key in (_PEOPLE, _GROUND) else 'away'}, against",
            f"{length(summary.loc[old, key])} in {old}.",
            f"Of all {len(summary)}, {summary[key].idxmin()} has the shortest."
            * (len(summary) > 2),
        )
    scores = signs[main_scores(summary)]
    verdicts = {1: "scores higher for", -1: "scores lower for", 0: "scores about the same for"}
    parts = [
        f"{words} {join(LOOKS_AT[name] for name in scores.index[scores == sign])}"
        for sign, words in verdicts.items()
        if (scores == sign).any()
    ]
    report.finding(
        "The usual scores of shape disagree." * ({1, -1} <= set(scores)),
        f"In {new} the average {word.one} {'. It '.join(parts)}.",
    )


def _changes(report: Report, given: Places, compared: PlanComparison, key: str) -> None:
    word, old, new = noun(given), compared.baseline, compared.other
    ends = [f"{key}_before", f"{key}_after"]
    changes = compared.changes.sort_values(f"{key}_change", key=abs, ascending=False, kind="stable")
    signs, top = direction(changes[f"{key}_change"]), changes.iloc[0]
    moves = {-1: "falls", 1: "rises", 0: "stays within 1%"}
    tally = (f"{moves[sign]} in {number(count)}" for sign, count in signs.value_counts().items())
    show = length if key in DISTANCES else lambda value: number(value, 2)
    report.finding(
        f"Of the {word.count(signs.count())} in both, {'distance' if key in DISTANCES else key}",
        f"{join(tally)}.",
        f"It changes most in {strong(called(given, top.name))}, from "
        f"{' to '.join(map(show, top[ends]))}." * bool(signs.iloc[0]),
        f"That {word.one} keeps only {percent(top.get('ground_kept'))} of its old ground."
        * bool(top.get("ground_kept", 1) < 0.5),
    )
    if key == _PEOPLE:
        before, after = changes[ends].dropna().mean()
        report.trust(
            f"The overall change counts every resident equally. Counting every {word.one} equally,",
            f"the distance between residents goes from {length(before)} to {length(after)}.",
        )
        opposed = changes[signs * direction(changes[f"{_GROUND}_change"]) < 0]
        if len(opposed):
            one = opposed.iloc[0]
            report.finding(
                f"In {word.count(len(opposed))}, outlines alone would give the wrong answer. In",
                f"{called(given, one.name)} the distance by ground goes from",
                f"{length(one[f'{_GROUND}_before'])} to {length(one[f'{_GROUND}_after'])}, but",
                f"that between its people from {' to '.join(map(length, one[ends]))}.",
            )
    what = {_PEOPLE: "the mean distance between residents (km)", _GROUND: "mean distance (km)"}
    columns: dict[str, Column | str] = {
        "place": capital(word.one),
        **dict(zip(ends, (old, new), strict=True)),
        f"{key}_change": Column("Change", 1, percent=True, signed=True),
        **{
            f"{name}_change": Column(words, 0, percent=True, signed=True)
            for name, words in LABELS.items()
            if name not in (key, "proximity")
        },
        "ground_kept": Column("Ground kept", 0, percent=True),
    }
    report.table(
        "changes",
        changes,
        f"Each {word.one}’s change from {old} to {new}, the largest first: "
        f"{what.get(key, key)}, then the relative change in each score.",
        {name: column for name, column in columns.items() if name in ("place", *changes)},
        rows=_MOST_CHANGES,
    )
