"""The checks that every run makes."""

from citybook.report import Report, number, percent
from citybook.taxi.evaluation import simulated_trial
from citybook.taxi.fits import Fit
from citybook.taxi.reading import Pickups


def checks(report: Report, pickups: Pickups, fit: Fit) -> None:
    """Check the accounts and the totals, and try both models on a simulated city."""
    left_out, counted = sum(pickups.excluded.values()), int(pickups.weeks.total_counts.sum())
    report.check(
        "Every row is accounted for",
        pickups.rows_used + left_out == pickups.rows_read
        and counted + pickups.pickups_left_out == pickups.pickups_read,
        f"{number(pickups.rows_used)} used and {number(left_out)} left out, of"
        f" {number(pickups.rows_read)}.",
    )
    report.check(
        "The rates add up to the record",
        abs(fit.fitted_total - counted) <= 0.02 * counted + 2 * counted**0.5,
        f"Rates times hours give {number(fit.fitted_total)}, against {number(counted)} counted.",
    )
    trial = simulated_trial(report.parameters.seed)
    report.check(
        "Intervals hold when weeks vary",
        0.885 < trial["rates"] < 0.915 and 0.885 < trial["hours"] < 0.915,
        f"Of simulated counts, 90% intervals hold {percent(trial['rates'], 1)} for the typical"
        f" week and"
        f" {percent(trial['hours'], 1)} for the forecast.",
    )
    report.check(
        "Forecasts are neither high nor low",
        abs(trial["total"] - 1) < 0.02,
        f"They add up to {percent(trial['total'], 1)} of the simulated counts.",
    )
    report.record(simulated_coverage=trial["rates"])
    report.show_checks()
