"""The model's fit, and the tests on values that were hidden from it."""

from citybook.report import Report, code, emphasis, join, number, percent, plural, see
from citybook.similarity import figures
from citybook.similarity.checks import same_peak
from citybook.similarity.ppca import PPCA
from citybook.similarity.search import Search
from citybook.similarity.trials import Trial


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
        }.get(verdict, "The difference could be chance."),
    )
    detail = f"The errors are {ours} and {naive} sd."
    report.diagnose("Imputation no better than the mean", verdict != "better", detail)
    report.record(
        imputation_error=trial.overall["ppca"], imputation_error_mean=trial.overall["mean"]
    )


def withheld(report: Report, search: Search, trial: Trial | None) -> None:
    """Whether twins share a variable that played no part in finding them."""
    method = "whitened" if search.twins.ensemble.whiten else "unwhitened"
    keys = {"": method, "_random": "random", "_unwhitened": "unwhitened", "_whitened": "whitened"}
    report.record(**{f"withheld_error{k}": trial and trial.overall[m] for k, m in keys.items()})
    if trial is None:
        report.trust("There are too few places or variables to test the twins on a hidden one.")
        return
    miss = {name: number(error, 2) for name, error in trial.overall.items()}
    works, failed = trial.verdict(method) == "better", trial.failed[method]
    report.trust(
        f"When a variable is hidden from the search, twins miss the site’s value by {miss[method]}",
        f"standard deviations, against {miss['random']} for places picked at random.",
        "So the likeness reaches beyond the variables used to find it."
        if works
        else "That is no clear gain, so twins may be alike only in the variables that chose them.",
    )
    report.say(
        f"Twins miss the withheld value by {miss['unwhitened']} sd, and by {miss['whitened']} sd",
        f"with whitening ({see('fig-withheld')}).",
        f"They do no clear good on {join(map(emphasis, failed))}." if failed and works else "",
    )
    names = {"unwhitened": "Twins", "whitened": "Twins, whitened", "random": "Random places"}
    report.figure(
        "withheld",
        figures.trial_errors(trial, names, "Mean difference in the withheld variable (sd)"),
        "How well twins match a variable that played no part in finding them. Lower is better.",
        alt="For each withheld variable, the error of each kind of twin and of random places.",
    )
    report.export("withheld", trial.errors)
    detail = f"The errors are {miss[method]} and {miss['random']} sd."
    report.diagnose("Twins no better than random places", not works, detail)
