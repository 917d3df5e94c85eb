"""The interactive figures: the range under the gaps, the league table and the map of streets."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import pandas as pd

from citybook.ratings.figures.gaps import FACTOR_TITLE, SKIPPED_COLOURS, SensitivityLook
from citybook.ratings.figures.league import COLOURS
from citybook.report import capital
from citybook.report.explorer import Explorer, Menu, Plan, chosen, live_title, rows
from citybook.report.style import BLUE, GREEN, GREY, INK, RED


def sensitivity(curves: pd.DataFrame, factor: float, look: SensitivityLook) -> Explorer:
    """Choose which ratings go missing more, and by how much."""
    factors = curves["factor"].unique()
    frame = curves.assign(factor=curves["factor"].map("{:g}".format), at=curves["factor"])
    frame["kind"] = frame["skipped"].map(look.names)
    ticks = alt.Axis(values=list(factors), format="~g", labelOverlap=True)
    x = alt.X("at:Q", title="Times the odds", axis=ticks).scale(type="log", nice=False)
    y = alt.Y("mean:Q", title=look.column.heading, axis=_axis(look.is_share)).scale(zero=False)
    colours = alt.Scale(
        domain=[*look.names.values()], range=[SKIPPED_COLOURS[k] for k in look.names]
    )
    legend = alt.Legend(orient="top", title=FACTOR_TITLE)
    lines = rows().encode(x, y, alt.Color("kind:N", scale=colours, legend=legend))
    now = lines.transform_filter(chosen("skipped", "factor"))
    band = alt.Chart(alt.InlineData(values=[{"at": 1, "to": factor}])).encode(x, x2="to:Q")
    layers = [band.mark_rect(color=GREY, opacity=0.15), lines.mark_line()]
    for words, value in look.levels.items():
        level = alt.Chart(alt.InlineData(values=[{"mean": value}])).encode(y)
        colour, lift = (GREEN if "Truth" in words else INK), value == max(look.levels.values())
        place = {"x": alt.ExprRef("width"), "align": "right", "dy": -7 if lift else 9}
        layers += [
            level.mark_rule(color=colour),
            level.mark_text(text=words, color=colour, **place),
        ]
    layers += [lines.mark_circle(size=70, opacity=1), now.mark_point(size=260, strokeWidth=2)]
    return Explorer(
        frame,
        {"mean": look.column},
        table="sensitivity",
        menus=[
            Menu("skipped", "Missing more often", look.names),
            Menu(
                "factor", "By", {f"{f:g}": f"{f:g} times the odds" for f in factors}, f"{factor:g}"
            ),
        ],
        panels=[alt.layer(*layers).properties(height=260)],
    )


def league(
    ranked: pd.DataFrame, columns: Mapping[str, Any], *, item: str, is_share: bool
) -> Explorer:
    """Every item's score against its plain average, with the chosen one's interval."""
    frame = ranked[["rank", "verdict", *columns]]
    x = alt.X("average:Q", title="Plain average", axis=_axis(is_share)).scale(zero=False)
    ends = [ranked["low"].min(), ranked["high"].max()]
    y = alt.Y("score:Q", title="Score", axis=_axis(is_share)).scale(domain=ends, zero=False)
    words = ranked.groupby("verdict")["standing"].first().reindex(list(COLOURS)).dropna()
    dots = rows().encode(x, y, _standing(words.to_dict()))
    one = rows().transform_filter(chosen("item"))
    middle = alt.Chart(alt.InlineData(values=[{"score": ranked["typical"].iloc[0]}]))
    panel = alt.layer(
        middle.mark_rule(color=GREY, strokeDash=[4, 3]).encode(y),
        dots.mark_circle(size=60 if len(frame) < 200 else 22, opacity=0.8),
        one.mark_rule(color=INK, strokeWidth=2).encode(x, y="low:Q", y2="high:Q"),
        one.mark_point(color=INK, size=160).encode(x, y),
    )
    return Explorer(
        frame,
        {"rank": "Rank", **columns},
        table="items",
        menus=[Menu("item", capital(item), ranked["label"])],
        panels=[panel.properties(height=320, title=live_title("{item}, with its 90% interval"))],
    )


def streets(
    layer: Any, columns: Mapping[str, Any], *, item: str, order: Mapping[str, str], is_share: bool
) -> Explorer:
    """The two maps, on which any street can be chosen."""
    layer = layer.sort_values("rank")
    plan, typical = Plan(layer.geometry), layer["typical"].iloc[0]
    lines = plan.draw(rows(), "item", strokeWidth=4 if len(layer) < 1000 else 2)
    least, most = layer["score"].quantile([0.02, 0.98])
    ends = [min(least, typical - 1e-3), typical, max(most, typical + 1e-3)]
    shades = alt.Scale(domain=ends, range=[BLUE, "#D8DADD", RED], interpolate="rgb", clamp=True)
    legend = alt.Legend(orient="bottom", title=None, format=".0%" if is_share else "~g")
    scores = lines.encode(color=alt.Color("score:Q", scale=shades, legend=legend))
    outline = plan.outline("item", INK)
    return Explorer(
        pd.DataFrame(layer[list(columns)]),
        columns,
        table="items",
        menus=[Menu("item", capital(item), layer["label"])],
        panels=[
            plan.panel(scores, outline, title="Score"),
            plan.panel(lines.encode(_standing(order)), outline, title="Against the average"),
        ],
    )


def _standing(words: Mapping[Any, str]) -> alt.Color:
    scale = alt.Scale(domain=list(words.values()), range=[COLOURS[verdict] for verdict in words])
    return alt.Color(
        "standing:N", scale=scale, legend=alt.Legend(orient="bottom", title=None, columns=2)
    )


def _axis(is_share: bool) -> alt.Axis:
    return alt.Axis(format="%" if is_share else "~g")
