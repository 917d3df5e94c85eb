"""The user's words for their data, and the findings gathered so far."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from citybook.ratings.study import RatingStudy
from citybook.report import Column, Noun, Report, join, number, percent

_MOST_FINDINGS = 5


class RatingsStory:
    """What every part of the narration shares."""

    def __init__(self, report: Report, study: RatingStudy) -> None:
        self.report, self.study, self.p = report, study, report.parameters
        p, names, coding = self.p, study.ratings.names, study.ratings.coding
        self.row = Noun.of(p.row_name, "row" if study.routes is None else "ride")
        self.rater, self.rating = Noun.of(p.rater_name, "rater"), Noun.of(p.rating_name, "rating")
        thing = re.sub(r"([ _](id|name)|[ _]?(I[dD]|Name))$", "", names.get("item", "street"))
        self.item = Noun.of(p.item_name, thing.lower() if thing.isalpha() else "item")
        self.is_ordinal, self.has_items = coding.is_ordinal, study.ratings.items is not None
        marked = f"marked {quoted(coding.event_values)}"
        scored = marked if p.threshold is None else f"scored {p.threshold:g} or more"
        self.event: str = p.event_name or scored
        self.figure = "mean" if self.is_ordinal else "share"
        which = f"that are {self.event}" if p.event_name else self.event
        of = self.rating.one if self.is_ordinal else f"of {self.row.many} {which}"
        self.measure = f"{self.figure} {of}"
        self.is_simulated = bool(report.dataset and report.dataset.title.startswith("Simulated"))
        self.is_thesis = (
            p.data is None and names["y"] == "negative" and coding.event_values == ["1"]
        )
        self.truth: tuple[float, float, float] | None = None
        self._findings: list[tuple[int, tuple[str, ...]]] = []

    def show(self, value: float) -> str:
        """A mean rating, or a share."""
        if self.is_ordinal:
            return number(value, 2)
        return percent(value, 1 if value >= 0.01 or value == 0 else 2)

    def span(self, low: float, high: float) -> str:
        return f"{self.show(low)} to {self.show(high)}"

    def column(self, heading: str) -> Column:
        """A column of such values."""
        return Column(heading, format=self.show)

    def find(self, rank: int, *sentences: str) -> None:
        """Offer a finding. The five of lowest `rank` are kept."""
        self._findings.append((rank, sentences))

    def tell_findings(self) -> None:
        chosen = sorted(self._findings, key=lambda finding: finding[0])[:_MOST_FINDINGS]
        for place, (_, sentences) in enumerate(chosen):
            caveat = "These data are simulated." if self.is_simulated and not place else ""
            self.report.finding(caveat, *sentences)


def quoted(values: Iterable[Any], last: str = "or") -> str:
    return join((f"“{value}”" for value in values), last=last)


def times(effect: float) -> str:
    """An effect on the log odds, as a multiple of the odds."""
    ratio = np.exp(min(effect, 20))
    if not 0.001 <= ratio <= 1e6:
        return "under 0.001" if ratio < 1 else "over a million"
    return number(ratio, 0 if ratio >= 10 else 2 if ratio >= 0.1 else 3)
