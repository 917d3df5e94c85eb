"""The evidence on the twins: the model's fit, their differences, and the tests that they face."""

import pandas as pd

from citybook.report import (
    Column,
    Report,
    capital,
    code,
    emphasis,
    join,
    number,
    percent,
    plural,
    see,
)
from citybook.similarity import figures, summaries
from citybook.similarity.checks import same_peak
from citybook.similarity.evaluation import Trial
from citybook.similarity.ppca import PPCA
from citybook.similarity.search import TwinSearch


def fit(report: Report, model: PPCA, restarted: PPCA) -> None:
    """The size of the fitted model, and whether a second start agrees with it."""
    size, agree = model.axes.shape[1], same_peak(model, restarted)
    explained = model.variances.sum() / model.covariance.to_numpy().trace()
    ends = join(number(each.log_likelihood, 1) for each in (model, restarted))
    report.say(
        f"The model has {plural(size, 'component')}, holding {percent(explained)} of the variance.",
        "Both starts reach the same likelihood."
        if agree
        else f"The two starts end at {ends}, so try fewer {code('components')}.",
    )
    report.diagnose("More than one peak in the likelihood", not agree, f"Two fits end at {ends}.")


def imputation(report: Report, trial: Trial) -> None:
    """Whether the model fills gaps better than the mean does."""
    ours, naive = (number(error, 2) for error in trial.overall)
    verdict = trial.verdict("ppca")
    report.say(
        f"Over {plural(trial.cases, 'hidden value')}, the model misses by {ours} sd and the",
        f"variable’s mean by {naive} sd.",
        {
            "better": "The model is clearly the better guide.",
            "worse": "So treat twins that have gaps with caution.",
        }.get(verdict, "The model is no clear help."),
    )
    detail = f"The errors are {ours} and {naive} sd."
    report.diagnose("Imputation no better than the mean", verdict != "better", detail)
    report.record(
        imputation_error=trial.overall["ppca"], imputation_error_mean=trial.overall["mean"]
    )


def gaps(report: Report, shares: pd.Series) -> None:
    """How much of the top ten goes to candidates with hidden values, under each treatment."""
    ways = {
        "whole": "Nothing hidden",
        "mean": "Gaps filled with the variable’s mean",
        "drawn": "Gaps drawn from a model of both cities",
        "charged": "Gaps filled from the target, and charged their variance",
    }
    report.table(
        "gaps",
        pd.DataFrame({"treatment": ways, "share": shares}),
        "Simulated places, half of which lose half their values. Hiding values should not "
        "raise their share.",
        {"treatment": "Treatment", "share": Column("Their share of the top ten", 0, percent=True)},
    )


def some_of(some: int, total: int, noun: str) -> str:
    """A count out of a total: none of the 5 twins, 3 of the 5 twins, all 5 twins."""
    if total == 1:
        return f"the one {noun}" if some else f"no {noun}"
    if some == total:
        return f"both {noun}s" if total == 2 else f"all {number(total)} {noun}s"
    return f"{number(some) if some else 'none'} of the {number(total)} {noun}s"


def share_below(share: float) -> str:
    """A share rounded down, so that 99.7% is never called all."""
    return percent(min(int(100 * share), 99) / 100)


def match(search: TwinSearch, site: str) -> list[str]:
    """How well the best twin matches its site, and the variables on which most twins fail to."""
    gaps, twin = search.best.differences.loc[site], search.best.table.loc[(site, 1), "place"]
    own, typical = gaps.loc[1].dropna(), gaps.abs().median()
    far = own.abs()[own.abs() >= summaries.CLOSE].nlargest(len(own)).index
    ways = (f"{emphasis(name)} ({'higher' if own[name] > 0 else 'lower'})" for name in far[:2])
    missed = typical[typical >= summaries.CLOSE].nlargest(len(typical)).index
    return [
        f"{twin} matches {site} on {some_of(len(own) - len(far), len(own), 'variable')}"
        + (" known for both." if gaps.loc[1].hasnans else ".")
        if len(own)
        else "",
        f"It differs most in {join(ways)}." if len(far) else "",
        f"At least half the list misses on {join(map(emphasis, missed), most=3)}."
        if len(missed) and len(gaps) > 2
        else "",
    ]


def reasons(report: Report, search: TwinSearch) -> None:
    """Each twin's difference from its site, variable by variable."""
    if search.shown:
        report.figure(
            "differences",
            figures.differences(search.best, summaries.standing(search), search.shown),
            "How each twin differs from its site, in standard deviations (sd). Pale squares match, "
            "red is higher than the site and blue is lower. A cross marks a missing value.",
            alt="A grid of twins by variables, coloured by the difference from the site.",
        )


def firmness(report: Report, search: TwinSearch, survived: pd.DataFrame) -> None:
    """How many twins survive each change to the search."""
    if survived.empty:
        return
    counts, rows = survived.loc[search.shown].groupby("site", sort=False).sum().T, {}
    for (kind, change), count in counts.drop("variable", errors="ignore", level="kind").iterrows():
        rows[
            f"Cells and catchments one step {change}" if kind == "scale" else f"Whitening {change}"
        ] = count
    if "variable" in counts.index:
        for name in counts.loc["variable"].sum(axis=1).nsmallest(3).index:
            rows[f"Without {name}"] = counts.loc[("variable", name)]
    rows["Every change (firm)"] = survived.loc[search.shown].all(axis=1).groupby("site").sum()
    table = pd.DataFrame(rows).T.loc[:, search.shown].add_prefix("twins of ").rename_axis("change")
    caption = (
        "How many twins survive each change. Of the variables, the three that matter "
        "most are shown."
    )
    report.table("firmness", table, caption, {"change": "Change"} | {n: capital(n) for n in table})


def withheld(report: Report, search: TwinSearch, trial: Trial | None) -> None:
    """Whether twins share a variable that played no part in finding them."""
    method = "whitened" if search.twins.ensemble.whiten else "unwhitened"
    keys = {"": method, "_random": "random", "_unwhitened": "unwhitened", "_whitened": "whitened"}
    report.record(**{f"withheld_error{k}": trial and trial.overall[m] for k, m in keys.items()})
    if trial is None:
        report.trust("There are too few places or variables to test the twins on a hidden one.")
        return
    miss = {name: number(error, 2) for name, error in trial.overall.items()}
    works, failed = trial.verdict(method) == "better", trial.failed[method]
    saved = trial.gains[method] / trial.overall["random"] if trial.overall["random"] else 0.0
    found = (
        f"twins still come {percent(saved)} closer to the site on it than random places do. So "
        "the likeness reaches beyond the variables used to find it."
        if works
        else "twins are not clearly closer to the site on it than random places are. They may be "
        "alike only in the variables that chose them."
    )
    report.trust(
        f"With one variable hidden from the search, {found}",
        f"They are no clear guide to {join(map(emphasis, failed), most=4)}."
        if failed and works
        else "",
    )
    gap = trial.overall["plain"] - trial.overall[method]
    tie = abs(gap) <= max(0.02 * trial.overall["random"], 2 * trial.std_errors["plain"])
    report.say(
        f"Twins miss the withheld value by {miss['unwhitened']} sd, whitened twins by",
        f"{miss['whitened']} sd and random places by {miss['random']} sd ({see('fig-withheld')}).",
        f"The simple rule, plain Euclidean distance, misses by {miss['plain']} sd, and so",
        "ties the ensemble."
        if tie
        else "loses to the ensemble."
        if gap > 0
        else "beats the ensemble.",
    )
    report.record(withheld_error_plain=trial.overall["plain"])
    names = {
        "unwhitened": "Twins",
        "whitened": "Whitened",
        "plain": "Plain distance",
        "random": "Random places",
    }
    report.figure(
        "withheld",
        figures.trial_errors(trial, names, "Mean difference in the withheld variable (sd)"),
        "How well twins match a variable that played no part in finding them. Lower is better.",
        alt="For each withheld variable, the error of each kind of twin and of random places.",
    )
    report.export("withheld", trial.errors)
    detail = f"The errors are {miss[method]} and {miss['random']} sd."
    report.diagnose("Twins no better than random places", not works, detail)
