"""The models of ratings beside gpboost, glmmTMB, lme4, ordinal and SciPy.

R's clmm needs a quarter of an hour for InstEval, so it gets the first 300 students' ratings unless
CITYBOOK_ALL_OF_INSTEVAL is set.
"""

import json
import logging
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import Comparison, Measurement, measure
from citybook.common.resources import shipped_book
from citybook.ratings import (
    cross_validate,
    fit_ratings,
    fit_selection,
    run_em,
    simulate_commutes,
    simulate_example,
    simulate_rides,
)
from citybook.ratings.profile import GRID
from citybook.ratings.simulation import PUBLISHED_COEFFICIENTS

CHAPTER = "missing-ratings"
RIDES, RIDERS, SEED = 25_397, 138, 11
PREDICTORS = list(PUBLISHED_COEFFICIENTS)
FORMULA = "negative ~ " + " + ".join(PREDICTORS)

# R times its own fit, after a small one that loads its code. Reading the file does not count.
R_SCRIPT = """
suppressMessages(library({package}))
table <- read.csv(commandArgs(TRUE)[1])
fit_to <- function(d) {call}
invisible(suppressWarnings(fit_to(head(table, 1000))))
time <- system.time(fit <- fit_to(table))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
megabytes <- as.numeric(gsub("[^0-9]", "", peak)) / 1024
spreads <- sort(sapply({spreads}, function(variance) sqrt(variance[1])))
answer <- c(time[["elapsed"]], megabytes, logLik(fit), {coefficients}, spreads)
cat(jsonlite::toJSON(unname(answer), digits = 10))
"""
R_PARTS = {
    "lme4": {"coefficients": "fixef(fit)", "spreads": "VarCorr(fit)"},
    "glmmTMB": {"coefficients": "fixef(fit)$cond", "spreads": "VarCorr(fit)$cond"},
    "ordinal": {"coefficients": "fit$beta", "spreads": "VarCorr(fit)"},
}


def in_r(package, call, table):
    if not shutil.which("Rscript"):
        return None
    with TemporaryDirectory() as folder:
        script, data = Path(folder, "fit.R"), Path(folder, "table.csv")
        script.write_text(R_SCRIPT.format(package=package, call=call, **R_PARTS[package]))
        table.to_csv(data, index=False)
        output = subprocess.run(["Rscript", script, data], capture_output=True, check=True).stdout
    seconds, megabytes, *result = json.loads(output)
    return Measurement(seconds, megabytes, np.array(result))


def answer(fit):
    """The log-likelihood, the coefficients, and any spreads in order of size."""
    spreads = filter(None, (getattr(fit, name, 0) for name in ("rater_sd", "item_sd")))
    return np.array([fit.log_likelihood, *fit.coefficients["estimate"], *sorted(spreads)])


def rated_rides(rows, riders):
    """Every row has its rating, so that each program fits all of them."""
    rides = simulate_rides(rows, riders, seed=SEED)
    return rides[["rider", *PREDICTORS]].assign(negative=rides["true_negative"])


def lectures(students=None):
    table = pd.read_parquet(shipped_book() / "data/insteval/insteval.parquet")
    table = table.assign(service=1 * (table["service"] == "yes"), good=1 * (table["stars"] >= 4))
    return table[table["student"] <= students] if students else table


def ours_intercepts(rows, riders):
    table = rated_rides(rows, riders)
    return lambda: answer(fit_ratings(table, FORMULA, rater="rider"))


def ours_crossed(outcome, students=None):
    table = lectures(students)
    return lambda: answer(fit_ratings(table, f"{outcome} ~ service", "student", item="lecturer"))


def ours_million(cuts):
    """Raters' activity and items' popularity are both skewed."""
    random, rows = np.random.default_rng(SEED), 1_000_000
    table = pd.DataFrame({"x": random.normal(size=rows)})
    felt = 0.3 * table["x"] + random.logistic(size=rows)
    for name, count, spread in (("rater", 100_000, 0.8), ("item", 5_000, 0.6)):
        weights = random.gamma(1.5, size=count)
        extra = random.choice(count, rows - count, p=weights / weights.sum())
        table[name] = random.permutation(np.append(np.arange(count), extra))
        felt += random.normal(0, spread, count)[table[name]]
    table["y"] = np.searchsorted(cuts, felt)
    return lambda: answer(fit_ratings(table, "y ~ x", "rater", item="item"))


def in_gpboost(table, outcome, predictors, groups, method):
    import gpboost

    gpboost.register_logger(logging.getLogger("gpboost"))  # else it prints into the table
    design = np.column_stack([np.ones(len(table)), table[predictors]])
    codes = np.column_stack([table[name].factorize()[0] for name in groups])

    def fit():
        model = gpboost.GPModel(
            group_data=codes, likelihood="bernoulli_logit", matrix_inversion_method=method
        )
        model.fit(y=table[outcome].to_numpy(dtype=float), X=design)
        coefficients, variances = (
            np.atleast_2d(v)[0] for v in (model.get_coef(), model.get_cov_pars())
        )
        value = -model.get_current_neg_log_likelihood()
        return np.array([value, *coefficients, *np.sort(np.sqrt(variances))])

    return fit


def gpboost_intercepts(rows, riders):
    return in_gpboost(rated_rides(rows, riders), "negative", PREDICTORS, ["rider"], "cholesky")


def gpboost_crossed(method):
    return in_gpboost(lectures(), "good", ["service"], ["student", "lecturer"], method)


def ours_selection(rows):
    table = simulate_example(rows, seed=SEED)
    return lambda: answer(fit_selection(table, "y ~ x", missingness="x + y"))


def scipy_selection(rows):
    """The same profile and maximum by L-BFGS, with the exact gradient and warm starts."""
    from scipy.optimize import minimize

    table = simulate_example(rows, seed=SEED)
    x, y = table["x"].to_numpy(), table["y"].to_numpy()
    unrated, may_be_0, may_be_1 = 1.0 * np.isnan(y), 1.0 * (y != 1), 1.0 * (y != 0)

    def loss(theta, *held):
        a, b, c, d, effect = *theta, *held
        chance, skips_0, skips_1 = expit(a + b * x), expit(c + d * x), expit(c + effect + d * x)
        with_0 = may_be_0 * (1 - chance) * np.abs(1 - unrated - skips_0)
        with_1 = may_be_1 * chance * np.abs(1 - unrated - skips_1)
        weight = with_1 / (with_0 + with_1)
        rating, by_effect = weight - chance, weight * (unrated - skips_1)
        absence = by_effect + (1 - weight) * (unrated - skips_0)
        slope = [rating.sum(), rating @ x, absence.sum(), absence @ x, by_effect.sum()]
        return -np.log(with_0 + with_1).mean(), -np.array(slope[: len(theta)]) / rows

    def fit():
        fits = {0.0: minimize(loss, np.zeros(4), (0.0,), "L-BFGS-B", jac=True)}
        for sign in (1, -1):
            last = fits[0.0]
            for effect in sign * np.array(GRID):
                last = fits[effect] = minimize(loss, last.x, (effect,), "L-BFGS-B", jac=True)
        best = min(fits, key=lambda effect: fits[effect].fun)
        top = minimize(loss, [*fits[best].x, best], jac=True, method="L-BFGS-B", tol=1e-10)
        return np.array([-rows * top.fun, *top.x[:2]])

    return fit


def ours_on_rides(rows, riders, rater):
    table = simulate_rides(rows, riders, seed=SEED)
    return lambda: answer(fit_selection(table, FORMULA, rater=rater))


def compared(job, ours, name, peer, target, *, result=None, slack=1e-3):
    """Peers stop at their own default tolerances, so ours must be close, and no lower."""
    if peer is None:
        return Comparison(job, ours, name, target_speedup=target)
    note, result = ("", ours.result) if result is None else ("with one node, ", result)
    gain, gap = result[0] - peer.result[0], np.abs(result[1:] - peer.result[1:]).max()
    words = f"{note}log-likelihood {gain:+.1e} from the peer's, estimates within {gap:.0e}"
    agrees = -slack < gain < max(0.5, slack) and gap < 0.05
    return Comparison(job, ours, name, peer, words, agrees, target_speedup=target)


def comparisons():
    has_gpboost, crossed = find_spec("gpboost"), "~ service + (1 | student) + (1 | lecturer)"
    job, ours = "Students and lecturers crossed, 4 or more, InstEval", measure(ours_crossed, "good")
    # The iterative method estimates its determinant from random probes, so its value is noisy.
    for method, slack in (("iterative", 20), ("cholesky", 1e-3)):
        peer = measure(gpboost_crossed, method, repeats=1) if has_gpboost else None
        yield compared(job, ours, f"gpboost ({method})", peer, 2, slack=slack)
    peer = in_r("glmmTMB", f"glmmTMB(good {crossed}, d, binomial)", lectures())
    yield compared(job, ours, "glmmTMB", peer, 2)

    students = None if os.environ.get("CITYBOOK_ALL_OF_INSTEVAL") else 300
    table, ours = lectures(students), measure(ours_crossed, "stars", students)
    effects = "(1 | student) + (1 | lecturer)"
    factors = "transform(d, student = factor(student), lecturer = factor(lecturer))"
    peer = in_r("ordinal", f"clmm(ordered(stars) ~ service + {effects}, data = {factors})", table)
    job = f"The same from 1 to 5, {len(table):,} of InstEval's ratings"
    yield compared(job, ours, "ordinal's clmm", peer, 200)

    size, job = (25_000, 500), "Rater intercepts, 25,000 rows and 500 raters"
    table, ours = rated_rides(*size), measure(ours_intercepts, *size)
    # The peers use Laplace's approximation. Our time is for 32 nodes, with errors.
    laplace = answer(fit_ratings(table, FORMULA, rater="rider", nodes=1))
    peer = measure(gpboost_intercepts, *size) if has_gpboost else None
    yield compared(job, ours, "gpboost", peer, 2, result=laplace)
    peer = in_r("glmmTMB", f"glmmTMB({FORMULA} + (1 | rider), d, binomial)", table)
    yield compared(job, ours, "glmmTMB", peer, 2, result=laplace)
    peer = in_r("lme4", f"glmer({FORMULA} + (1 | rider), d, binomial, nAGQ = 25)", table)
    yield compared(job, ours, "lme4 (25 nodes)", peer, 2)

    ours, peer = measure(ours_selection, 100_000), measure(scipy_selection, 100_000)
    yield compared("Selection model and its profile, 100,000 rows", ours, "SciPy's L-BFGS", peer, 2)

    for kind, cuts in (("yes or no", [0.5]), ("1 to 5", [-2, -1, 0, 1.5])):
        job = f"A million ratings, {kind}, of 5,000 items by 100,000 raters"
        ours = measure(ours_million, cuts, repeats=1)
        yield Comparison(job, ours, target_megabytes=2000, target_seconds=60)


def call_simulate_rides(scale):
    return lambda: len(simulate_rides(RIDES * scale, RIDERS * scale, seed=SEED))


def call_fit_ratings(scale):
    return ours_intercepts(RIDES * scale, RIDERS * scale)


def call_fit_routes(scale):
    rides, routes, _ = simulate_commutes(2_000 * scale, 40 * scale, seed=SEED)
    routes = routes.rename(columns={"ride": "row", "street": "item"})
    return lambda: answer(fit_ratings(rides, "negative ~ 1", "rider", routes=routes))


def call_cross_validate(scale):
    table = simulate_rides(RIDES * scale, RIDERS * scale, seed=SEED)
    fit = fit_ratings(table, FORMULA, rater="rider")
    return lambda: cross_validate(fit, table).auc


def call_fit_selection(scale):
    return ours_on_rides(RIDES * scale, RIDERS * scale, None)


def call_fit_selection_with_raters(scale):
    return ours_on_rides(RIDES * scale, RIDERS * scale, "rider")


def call_run_em(scale):
    table = simulate_example(1000 * scale, seed=SEED)
    return lambda: answer(run_em(table, "y ~ x"))


CALLS = {
    "simulate_rides": call_simulate_rides,
    "fit_ratings": call_fit_ratings,
    "fit_ratings(routes=)": call_fit_routes,
    "cross_validate": call_cross_validate,
    "fit_selection": call_fit_selection,
    "fit_selection(rater=)": call_fit_selection_with_raters,
    "run_em": call_run_em,
}


def chapter_input(scale, folder):
    path = folder / "rides.parquet"
    simulate_rides(RIDES * scale, RIDERS * scale, seed=SEED).to_parquet(path)
    columns = {"rating": "negative", "rater": "rider", "time": "start", "predictors": PREDICTORS}
    return {"data": str(path), **columns}
