"""Store JAGS's answers on simulated counts. Run it from the root, with PYTHONPATH=. set."""

from pathlib import Path

import numpy as np
import pandas as pd

from citybook import taxi
from citybook.taxi.fits import convergence

HERE = Path(__file__).parent

if __name__ == "__main__":
    from benchmarks.taxi_jags import LEARNED, PUBLISHED, run_jags

    weeks = taxi.simulate_weeks(taxi.simulate_rates(4, mean=6, seed=5), 3, seed=6)
    pd.DataFrame(weeks.total_counts.astype(int)).to_csv(HERE / "jags-counts.csv", index=False)
    alpha = np.full(weeks.total_counts.shape, 2.0)
    runs = {
        "published": run_jags(
            PUBLISHED, weeks, ["lambda", "beta", "b"], warmup=200, draws=2000, alpha=alpha
        ),
        "learned": run_jags(LEARNED, weeks, ["lambda", "k"], warmup=500, draws=1000, thin=4),
    }
    answers = {name: convergence(draws)[["mean", "sd", "ess"]] for name, (draws, _) in runs.items()}
    pd.concat(answers, names=["model", "node"]).to_csv(
        HERE / "jags-answers.csv", float_format="%.5g"
    )
