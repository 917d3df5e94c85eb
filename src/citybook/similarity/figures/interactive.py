"""The explorer: choose a site and any place, and read how alike they are."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from citybook.report import Column, style
from citybook.report.explorer import Explorer, Menu, Plan, chosen, live_title, rows
from citybook.similarity.figures.charts import DIFFERENCE, MOST_TWINS
from citybook.similarity.figures.maps import backdrop, framed_rows, shades
from citybook.similarity.search import TwinSearch


def explorer(
    search: TwinSearch, places: pd.DataFrame, columns: Mapping[str, Column | str]
) -> Explorer:
    """`places` has a line for each site and place, the nearest first."""
    frame = places.assign(shade=shades(places)).reset_index()[
        list(dict.fromkeys(["site", "place", "rank", "distance", "shade", *columns]))
    ]
    sites, names = frame["site"].unique(), sorted(frame["place"].unique())
    menus = [Menu("place", "Place", {name: name for name in names}, frame["place"][0])]
    menus.insert(0, Menu("site", "Site", {site: site for site in sites}))
    own, title = rows().transform_filter(chosen("site")), live_title("Twins of {site}")
    listed = f"isValid(datum.rank) && datum.rank <= {MOST_TWINS}"
    target = search.study.target.places
    if target.has_positions:
        corners = search.study.target.about.loc[framed_rows(search, places), ["lon", "lat"]]
        at = target.about[["lon", "lat"]]
        shown = (at.ge(corners.min()) & at.le(corners.max())).all(axis=1) | (not target.zoom)
        shown |= target.about["place"].isin(frame["place"][frame["rank"].notna()])
        about = target.about[shown & target.about["place"].isin(names)]
        plan = Plan(target.shapes(about.index).set_axis(about["place"]), backdrop(search.study))
        scale = alt.Scale(scheme="yellowgreenblue", reverse=True, zero=False)
        colour = alt.Color("shade:Q", scale=scale, title=DIFFERENCE)
        ranks = plan.locate(own.transform_filter(listed), "place").encode(text="rank:Q")
        panel = plan.panel(
            plan.draw(own, "place").encode(color=colour),
            ranks.mark_text(fontWeight="bold", stroke="white", strokeWidth=3, strokeJoin="round"),
            ranks.mark_text(fontWeight="bold", color=style.INK),
            plan.outline("place"),
            title=title,
        )
    else:
        colour = alt.condition(chosen("place"), alt.value(style.RED), alt.value(style.BLUE))
        bars = own.transform_filter(f"{listed} || {chosen('place')}").mark_bar()
        panel = bars.encode(
            x=alt.X("distance:Q", title=DIFFERENCE, axis=alt.Axis(tickCount=5)),
            y=alt.Y("place:N", sort="x", title=None),
            color=colour,
        ).properties(title=title, height=240)
    absent = "This place is not a candidate for this site."
    return Explorer(frame, columns, table="places", menus=menus, panels=[panel], absent=absent)
