"""Write a simulated table, and pyfixest's fit to it. Run it with the `bench` extra installed."""

import json
from pathlib import Path

import numpy as np

if __name__ == "__main__":
    import pyfixest

    from citybook.flows import simulate_flows

    HERE = Path(__file__).parent

    table = simulate_flows(25, mean_count=8, seed=11).sample(frac=0.8, random_state=0).sort_index()
    table = table[["origin", "destination", "km", "count"]].round(4)
    table["climb"] = np.random.default_rng(0).normal(size=len(table)).round(4)
    table.to_csv(HERE / "pairs.csv", index=False)

    precise = {"iwls_tol": 1e-12, "demeaner": pyfixest.MapDemeaner(fixef_tol=1e-12)}
    kinds = {
        "robust": "hetero",
        "origin": {"CRV1": "origin"},
        "both": {"CRV1": "origin + destination"},
    }
    answers = {"version": pyfixest.__version__}
    for name, kind in kinds.items():
        ssc = pyfixest.ssc(k_adj=False, G_adj=name != "robust")
        formula = "count ~ km + climb | origin + destination"
        fit = pyfixest.fepois(formula, table, vcov=kind, ssc=ssc, **precise)
        answers |= {"estimate": fit.coef().tolist(), name: fit.se().tolist()}
    (HERE / "pyfixest.json").write_text(json.dumps(answers, indent=1) + "\n")
