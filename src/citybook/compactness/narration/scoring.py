"""Where the courts' scores part from cohesion, and how much they owe to the drawing."""

import pandas as pd

from citybook.compactness.evaluation import alike, disagreements, judge_detail
from citybook.compactness.figures.shapes import LABELS, yardstick_figure
from citybook.compactness.narration.wording import LOOKS_AT, called, noun
from citybook.compactness.projection import local_shapes
from citybook.compactness.reading import Places
from citybook.compactness.regression import FEWEST_PLACES
from citybook.report import Column, Report, capital, join, number, percent


def scores(report: Report, given: Places, places: pd.DataFrame) -> None:
    """How closely each score follows cohesion, and the place where it departs most, and why."""
    both = {"cohesion", "proximity"} <= set(places) and len(places) >= FEWEST_PLACES
    if both and not (alike(places["cohesion"]) or alike(places["proximity"])):
        together = places["proximity"].corr(places["cohesion"])
        report.record(index_correlation=together)
        report.say(
            f"Proximity and cohesion correlate at {number(together, 3)},",
            "so it hardly matters which we use."
            if together > 0.97
            else "so the choice can matter.",
        )
    if given.shapes is None or (table := disagreements(places)).empty:
        return
    word, marked = noun(given), table[table["marked"]]
    report.record(**table["agreement"].add_prefix("rank_correlation_"))
    leads = not {"plan", "people"} & set(places)
    if marked.empty:
        (report.finding if leads else report.say)(
            f"The other usual scores of shape put the {word.many} in much the same order."
        )
        return
    report.table(
        "disagreements",
        table.rename(LABELS),
        f"Each score’s order of the {word.count(len(places))}, beside cohesion’s. A rank "
        "correlation of 1 would mean the same order. Rank 1 is the most compact.",
        {
            "score": "Score",
            "agreement": Column("Rank correlation", 2),
            "place": "Differs most on",
            "rank": "Its rank",
            "cohesion_rank": "Its rank by cohesion",
        },
    )
    report.say(
        *(
            f"{LABELS[score]} ranks {called(given, row['place'])} "
            + _reason(score, row["rank"] < row["cohesion_rank"], places.loc[row["place"]])
            for score, row in marked.iterrows()
        )
    )
    flats = local_shapes(given.shapes.loc[marked["place"]])
    report.figure(
        "yardsticks",
        yardstick_figure(flats, places.loc[marked["place"]], list(marked.index)),
        "Where each score differs most from cohesion. Orange marks what the score looks at.",
        alt=f"The outlines of {join(marked['place'])}, each with one score’s yardstick.",
    )
    if leads:
        score = marked["agreement"].idxmin()
        row = marked.loc[score]
        report.finding(
            f"The order depends on the score. {capital(called(given, row['place']))} is number",
            f"{number(row['cohesion_rank'])} by the distances within it, but number",
            f"{number(row['rank'])} by a score of {LOOKS_AT[score]}.",
        )


def _reason(score: str, higher: bool, place: pd.Series) -> str:
    """Why the score is kinder or harsher to this place than its distances are."""
    if score == "reock":
        return (
            "higher, because it sees only how far the outermost points reach, and not that much of "
            "the ground lies far from the middle."
            if higher
            else "lower, because its outermost tips stretch the enclosing circle to "
            f"{number(1 / place[score], 1)} times its area, however little ground they hold."
        )
    if score == "convex_hull":
        return (
            f"higher, because it fills {percent(place[score])} of its hull, and the score does not "
            "ask how long and thin that hull is."
            if higher
            else f"lower, because bays and gaps leave {percent(1 - place[score])} of its hull "
            "empty, and the score counts them whether or not they add much distance."
        )
    edge = f"{number(place[score] ** -0.5, 1)} times as long as a circle’s"
    return (
        f"higher, because its edge is only {edge}, and the score does not see how far apart its "
        "ends lie."
        if higher
        else f"lower, because every wiggle, island and hole adds to its edge, which is {edge}."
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
        f"We smoothed {f'{count} outlines' if count > 1 else 'the outline'} and measured again.",
        f"Cohesion {'typically ' * (count > 1)}moved by {percent(moved['cohesion'], 1)}. The usual",
        "simple score, which compares area with perimeter, moved by",
        f"{percent(moved['polsby_popper'])}.",
        verdicts[verdict],
    )
    report.export("simplification", simpler.drop(columns="outline"))
    report.record(polsby_popper_change=moved["polsby_popper"], cohesion_change=moved["cohesion"])
