"""The forecast of any pair, for the web: a map and a ranking of the destinations of one origin."""

import altair as alt
import pandas as pd

from citybook.flows.figures.charts import DESTINATIONS
from citybook.flows.figures.maps import Atlas
from citybook.flows.figures.words import Words
from citybook.report import Column, style
from citybook.report.explorer import Explorer, Menu, Plan, chosen, live_title, rows
from citybook.report.text import capital

MOST_PAIRS = 12_000


def pair_explorer(
    forecasts: pd.DataFrame,
    start: tuple[str, str],
    interval: str,
    words: Words,
    atlas: Atlas | None,
) -> Explorer:
    """`forecasts` is the exported table of the next period, and `start` the pair shown first."""
    numbers = {
        "forecast": Column("Forecast", 1),
        "lower": Column(f"{capital(interval)} from", 0),
        "upper": Column("to", 0),
        "last": Column("Last count", 1),
    }
    first = (forecasts["origin"] == start[0]) & (forecasts["destination"] == start[1])
    kept = forecasts["forecast"].mask(first, float("inf")).nlargest(MOST_PAIRS).index
    frame = forecasts.loc[kept, ["origin", "destination", *numbers]]
    frame = frame.astype({"origin": str, "destination": str})
    names = pd.Series({p: capital(words.place_name(p)) for p in words.flows.places.index})
    names = names.sort_values(kind="stable")
    distinct = names.where(~names.duplicated(keep=False), names + " (" + names.index + ")")
    frame["name"] = frame["destination"].map(distinct)
    frame["rank"] = frame.groupby("origin")["forecast"].rank("first", ascending=False).astype(int)
    leaving = rows().transform_filter(chosen("origin"))
    ranked = leaving.transform_filter(f"datum.rank <= {DESTINATIONS} || {chosen('destination')}")
    ranked = ranked.encode(y=alt.Y("name:N", sort=alt.EncodingSortField("rank", "min"), title=None))
    axis = capital(words.trip.many)
    colour = alt.condition(chosen("destination"), alt.value(style.RED), alt.value(style.BLUE))
    bars = ranked.mark_bar(opacity=0.6).encode(x=alt.X("forecast:Q", title=axis), color=colour)
    spans = ranked.mark_rule(color=style.INK).encode(x=alt.X("lower:Q", title=axis), x2="upper:Q")
    panels = [alt.layer(bars, spans).properties(title=live_title("From {origin}"), height=300)]
    shapes = words.flows.shapes
    if atlas and shapes is not None and len(atlas.towns) == 1:
        plan = Plan(shapes[atlas.towns[0]])
        scale = alt.Scale(type="sqrt", scheme="yellowgreenblue")
        shaded = plan.draw(leaving, "destination").encode(
            color=alt.Color("forecast:Q", title=axis, scale=scale)
        )
        outlines = plan.outline("destination"), plan.outline("origin", style.INK)
        panels.insert(0, plan.panel(shaded, *outlines))
    menus = [
        Menu(side, label, names[names.index.isin(frame[side])], place)
        for side, label, place in zip(("origin", "destination"), ("From", "To"), start, strict=True)
    ]
    absent = "This pair is not in the figure."
    return Explorer(frame, numbers, table="next-period", menus=menus, panels=panels, absent=absent)
