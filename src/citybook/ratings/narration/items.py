"""The league table of items, and the map of streets."""

from typing import Any

import pandas as pd

from citybook.ratings.figures import league as figures
from citybook.ratings.narration.story import RatingsStory
from citybook.ratings.regression import RatingsFit
from citybook.report import Column, Noun, capital, number, percent, strong

_MOST_TO_EXPLORE, _MOVERS = 10_000, 6


def league(s: RatingsStory, fit: RatingsFit, league: pd.DataFrame | None) -> None:
    """Which items lead and trail, which are beyond chance, and who moves from the plain average."""
    if league is None:
        return
    report, item, verdicts = s.report, s.item, league["verdict"].value_counts()
    above, below = (int(verdicts.get(side, 0)) for side in ("above", "below"))
    report.record(items=len(league), item_sd=fit.item_sd, items_above=above, items_below=below)
    league = league.assign(
        label=_labels(league), standing=league["verdict"].map(standings(s.rater, s.rating))
    )
    league["why"] = _reasons(s, league)
    ranked = league.dropna(subset="score")
    (_, first), (_, last) = ranked.iloc[[0, -1]].iterrows()
    alike = f"the same {s.rater.many}" if s.study.rater else "the same conditions"
    alone = "" if s.study.routes is None else f", and each {s.row.one} kept to one {item.one}"
    if above or below:
        s.find(
            0,
            f"{strong(_called(item, first))} scores highest, at {_score(s, first)}, and",
            f"{strong(_called(item, last))} lowest, at {_score(s, last)}.",
            f"A score is what the {s.measure} would be if all had {alike}{alone}.",
        )
        s.find(
            1,
            f"Of the {item.count(len(league))}, {_so_many(above)} clearly above the average",
            f"{item.one}’s {s.show(first['typical'])}, and {_so_many(below)} clearly below.",
            "The others could be on either side." if above + below < len(league) else "",
            _tangled(s, league),
        )
    else:
        s.find(
            0,
            strong(f"No {item.one} is clearly above or below the average."),
            f"Their plain averages run from {s.span(*ranked['average'].agg(['min', 'max']))},",
            "but no single one stands out by more than chance could explain.",
        )
    columns: dict[str, Any] = {"label": capital(item.one), "score": s.column("Score")}
    columns |= {
        "low": s.column("From"),
        "high": s.column("To"),
        "average": s.column("Plain average"),
    }
    columns |= {"ratings": capital(s.rating.many), "standing": "Against the average"}
    caption = (
        f"The {item.many} by score, the {s.measure} if all had {alike}, with its 90% interval."
    )
    report.table("items", league, caption, {"rank": "Rank", **columns}, rows=10, main=True)
    del columns["label"]
    if "geometry" in s.study.ratings.items:  # type: ignore[operator]
        _map(s, s.study.ratings.items, league, columns)
    else:
        _chart(s, ranked, columns)
    if s.study.routes is None and fit.item_sd:
        _movers(s, ranked)
    reach = (ranked["average_high"] - ranked["average_low"]).median()
    report.trust(
        f"Close ranks could be in either order, so go by the intervals. A score describes the"
        f" {s.rating.many} that were given.",
        f"The missing ones could move a typical {item.one}’s average over a range of"
        f" {number(reach, 2) if s.is_ordinal else number(100 * reach, 0) + ' points'}."
        if reach > 0
        else "",
    )


def standings(rater: Noun, rating: Noun) -> dict[str, str]:
    """Each verdict of `rank_items`, in words."""
    return {
        "above": "Clearly above",
        "below": "Clearly below",
        "unclear": "Not clearly different",
        "neighbours": "Mixed up with its neighbours",
        "raters": f"Mixed up with its {rater.many}",
        "few": f"Too few {rating.many} to tell",
    }


def _labels(league: pd.DataFrame) -> pd.Series:
    names = league["name"].astype(str)
    return names.mask(names.duplicated(keep=False), names + " (" + league.index.astype(str) + ")")


def _called(item: Noun, row: pd.Series) -> str:
    is_name = any(letter.isalpha() for letter in row["label"])
    return row["label"] if is_name else f"{capital(item.one)} {row['label']}"


def _so_many(count: int) -> str:
    return f"{strong(number(count) if count else 'none')} {'is' if count < 2 else 'are'}"


def _score(s: RatingsStory, row: pd.Series) -> str:
    return f"{s.show(row['score'])} ({s.span(row['low'], row['high'])})"


def _tangled(s: RatingsStory, league: pd.DataFrame) -> str:
    others = {"neighbours": "neighbours", "raters": f"usual {s.rater.many}"}
    counts = {who: int((league["verdict"] == verdict).sum()) for verdict, who in others.items()}
    parts = [
        f"{number(count)} from {'its' if count == 1 else 'their'} {who}"
        for who, count in counts.items()
        if count
    ]
    return f"The data cannot separate {', or '.join(parts)}." if parts else ""


def _reasons(s: RatingsStory, league: pd.DataFrame) -> pd.Series:
    rises = league["score"] > league["average"]
    raters = [f"Harsh {s.rater.many}", f"Generous {s.rater.many}"]
    if not s.is_ordinal:
        raters = [
            f"{capital(s.rater.many)} with {how} shares everywhere" for how in ("low", "high")
        ]
    words = {
        "conditions": "Unusual conditions",
        "few": f"Few {s.rating.many}",
        "shape": f"An unusual mix of {s.rating.many}",
        "unrated": f"Many {s.row.many} with no {s.rating.one}",
    }
    by_raters = rises.map({True: raters[0], False: raters[1]})
    return league["reason"].map(words).mask(league["reason"] == "raters", by_raters)


def _chart(s: RatingsStory, ranked: pd.DataFrame, columns: dict[str, Any]) -> None:
    from citybook.ratings.figures import explorers

    explorer, is_share = None, not s.is_ordinal
    if len(ranked) <= _MOST_TO_EXPLORE:
        explorer = explorers.league(ranked, columns, item=s.item.one, is_share=is_share)
    s.report.figure(
        "league",
        figures.league(ranked, measure=s.measure, is_share=is_share),
        f"The {s.item.many}’ scores, with 90% intervals, beside their plain averages. The dashed"
        f" line is the average {s.item.one}.",
        alt=f"Dots and intervals, from {ranked['label'].iloc[0]} at the top.",
        interactive=explorer,
        main=True,
    )


def _map(s: RatingsStory, streets: Any, league: pd.DataFrame, columns: dict[str, Any]) -> None:
    from citybook.ratings.figures import explorers
    from citybook.ratings.figures import streets as maps

    layer = streets[["geometry"]].join(league).rename_axis("item")
    s.report.layer("streets", layer.drop(columns="label"))
    ridden, is_share = layer.dropna(subset="score"), not s.is_ordinal
    explorer = None
    if len(ridden) <= _MOST_TO_EXPLORE:
        explorer = explorers.streets(
            ridden, columns, item=s.item.one, order=standings(s.rater, s.rating), is_share=is_share
        )
    ends = ridden.sort_values("rank").iloc[[0, -1]]
    credit = " Streets © OpenStreetMap contributors." if s.is_simulated else ""
    s.report.figure(
        "streets",
        maps.verdicts(
            layer, ends, standings(s.rater, s.rating), measure=s.measure, is_share=is_share
        ),
        f"Each {s.item.one}’s {s.measure}, for a {s.row.one} along it alone, and what the data can"
        f" say of it against the average {s.item.one}.{credit}",
        alt=f"Street maps. {ends['label'].iloc[0]} is highest, and {ends['label'].iloc[1]} lowest.",
        interactive=explorer,
        main=True,
    )


def _movers(s: RatingsStory, ranked: pd.DataFrame) -> None:
    moved = ranked.assign(move=(ranked["score"] - ranked["average"]).abs())
    moved = moved.sort_values("move", ascending=False, kind="stable")
    # The largest move for each reason comes first, so that one reason does not fill the table.
    turn = moved.groupby("why").cumcount()
    movers = moved.loc[turn.sort_values(kind="stable").index[:_MOVERS]]
    movers = movers.sort_values("move", ascending=False, kind="stable")
    top = movers.iloc[0]
    s.find(
        2,
        f"{_called(s.item, top)} moves most from the plain average, which is",
        f"{s.show(top['average'])} over {s.rating.count(top['ratings'])}, to a score of",
        f"{s.show(top['score'])}. The main reason: {top['why'][:1].lower()}{top['why'][1:]}.",
    )
    columns: dict[str, Any] = {"label": capital(s.item.one), "ratings": capital(s.rating.many)}
    if movers["unrated"].any():
        columns["unrated"] = Column("Missing", format=percent)
    columns |= {"average": s.column("Plain average"), "score": s.column("Score")}
    columns |= {"average_rank": "Rank by average", "rank": "Rank by score", "why": "Main reason"}
    caption = f"The {s.item.many} that move furthest from their plain average, for each reason."
    s.report.table("movers", movers[list(columns)], caption, columns)
