"""The selection models. What they estimate is evidence of how little is known, never a finding."""

import numpy as np
import pandas as pd

from citybook.ratings import checks
from citybook.ratings.comparison import SelectionStudy
from citybook.ratings.figures import gaps as figures
from citybook.ratings.narration.story import RatingsStory, times
from citybook.ratings.selection import SelectionFit
from citybook.ratings.simulation import TRUE_EFFECT
from citybook.report import number, see


def selection(s: RatingsStory, found: SelectionStudy | None) -> None:
    """What each model makes of the gaps, its profile, and the rival that undoes it."""
    report, many = s.report, s.rater.many
    if found is None:
        if s.is_ordinal and s.p.missingness:
            report.assume("A model of the gaps needs yes or no, so “missingness” was not used.")
        return
    fits = {"Selection model": found.plain}
    if found.joint:
        fits = {f"Without {many}": found.plain, f"With {many}": found.joint}
    report.say(
        f"A selection model lets the chance of a gap depend on what the {s.rating.one} would have",
        f"been. The answers in {see('tbl-selection')} rest on the form of that model, and are not",
        f"findings. {see('fig-profile', start=True)} shows how firmly the data hold them.",
        f"They come from a sample of {s.row.count(found.rows)}."
        if found.rows < len(s.study.table)
        else "",
    )
    rows = [(name, *_verdict(s, fit)) for name, fit in fits.items()]
    table = pd.DataFrame(rows, columns=["model", "multiple", "share"])
    caption = (
        f"How many times the odds of having no {s.rating.one} are multiplied for {s.row.many} that"
        f" are {s.event}, among those alike in every other way that the model knows, and the share"
        " that follows. The intervals are 95% ones, and assume that the model is exactly right."
    )
    report.table(
        "selection", table, caption, {"model": "Model", "multiple": "Multiple", "share": "Share"}
    )
    report.export(
        "profile", pd.concat({n: fit.profile for n, fit in fits.items()}, names=["model"])
    )
    report.figure(
        "profile",
        figures.profile(fits, truth=TRUE_EFFECT if s.is_thesis else None),
        "The profile likelihood: how well the data can be fitted with each multiple. At 1, the gaps"
        " are at random. A dot marks a maximum.",
        alt="The log-likelihood against the multiple, with a band of values that are not rejected.",
    )
    lead = f"{number(abs(found.lead), 1)} {'below' if found.lead > 0 else 'above'}"
    rival = f"A rival with gaps at random has a log-likelihood {lead} that of the model"
    rival += f" without {many}." if s.study.rater else "."
    report.say(
        rival,
        "The model fits better than this rival, though a more flexible one could match it."
        if found.is_decided
        else f"So that model cannot decide why {s.rating.many} are missing.",
        _why_no_joint(s) if s.study.rater and not found.joint else "",
    )
    report.diagnose("The data cannot decide why values are missing", not found.is_decided, rival)
    for name, miss in (
        ("EM climbs, and stays below the maximum", checks.em_overshoot(found)),
        ("Every implied share is possible", checks.impossible_share(found)),
    ):
        report.check(name, miss.is_small, f"The worst breach is {number(miss.size, 3)}.")
    _record(s, found.joint or found.plain)
    report.record(selection_log_likelihood=found.plain.log_likelihood)


def _verdict(s: RatingsStory, fit: SelectionFit) -> tuple[str, str]:
    if fit.maximum != "interior":
        why = "all fit alike" if fit.maximum == "flat" else "the fit keeps rising to an extreme"
        return f"No estimate: {why}", "No estimate"
    low, high = fit.effect_interval
    limits = f"{'0' if np.isinf(low) else times(low)} to {'∞' if np.isinf(high) else times(high)}"
    return f"{times(fit.effect)} ({limits})", f"{s.show(fit.share)} ({s.span(*fit.share_interval)})"


def _why_no_joint(s: RatingsStory) -> str:
    if s.study.has_quota():
        return (
            f"We fit no model with {s.rater.many}. They give nearly equal numbers of"
            f" {s.rating.many}, as if each had a quota, which that model would take for evidence."
        )
    return f"A model with {s.rater.many} could not be fitted to these data."


def _record(s: RatingsStory, fit: SelectionFit) -> None:
    parts = {"rating": fit.coefficients, "absence": fit.missingness_coefficients}
    named = {name: part.rename(index=s.study.describe) for name, part in parts.items()}
    s.report.export("selection-coefficients", pd.concat(named, names=["model"]))
    peaks = fit.peaks() if fit.maximum == "boundary" else []
    s.report.record(
        corrected_share=fit.share,
        corrected_low=fit.share_interval[0],
        corrected_high=fit.share_interval[1],
        local_peak_share=fit.share_at(peaks[0])[0] if peaks else None,
        maximum=fit.maximum,
        missingness_effect=fit.effect,
    )
