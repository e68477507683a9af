"""When does the activity peak? tfgp beside decoupler's ULM, on simulated counts. Needs `pip install decoupler`.

python benchmarks/peak_timing.py [--count N] [--method nuts]
"""

import argparse
import warnings

import decoupler
import numpy as np
import pandas as pd

import tfgp

TIMES, FINE = np.arange(13.0), np.linspace(0, 12, 241)
LISTED, BACKGROUND = 30, 600


def one_experiment(seed: int, wrong: int, method: str) -> dict[str, float]:
    """Half-lives run from 0.5 to 8 h. Of the listed targets, `wrong` do not respond, or follow another curve."""
    rng, genes = np.random.default_rng(seed), LISTED + BACKGROUND
    peak, width = rng.uniform(2.5, 6), rng.uniform(1.2, 2)

    def curves(t: float) -> np.ndarray:
        pulse = np.exp(-(((t - peak) / width) ** 2)) * -np.expm1(-((t / 0.7) ** 2))
        return np.array([2 * pulse, (t / 12) ** 2])

    decay = np.log(2) / np.exp(rng.uniform(np.log(0.5), np.log(8), genes))
    basal = decay * np.exp(rng.normal(np.log(300), 1, genes))
    folds = np.zeros((genes, 2))
    folds[wrong:LISTED, 0] = rng.uniform(1, 4, LISTED - wrong)
    folds[: wrong // 2, 1] = rng.uniform(-0.7, 2, wrong // 2)
    params = {"decay": decay, "basal": basal, "sensitivity": basal[:, None] * folds}
    data = tfgp.simulate(
        curves, TIMES, genes=genes, replicates=2, values="counts", params=params, seed=seed
    ).data
    network = pd.DataFrame({"source": "TF", "target": data.genes[:LISTED], "weight": 1.0})

    with warnings.catch_warnings(action="ignore", category=tfgp.FitWarning):
        short = {"chains": 2, "draws": 300, "tune": 300} if method == "nuts" else {}
        fit = tfgp.Linear(data, network).fit(method, seed, progress=False, **short)
    truth = np.array([curves(t)[0] for t in FINE])
    true_peak, band = FINE[truth.argmax()], fit.activity(FINE[1:])
    truth = truth[1:] / np.sqrt(np.mean(truth[::20] ** 2))

    logged = np.log(data.matrix + 5).T
    times = data.samples["time"]
    scores = decoupler.mt.ulm(logged - logged[times == 0].mean(), network)[0]["TF"].groupby(times).mean()
    return {
        "tfgp error (h)": abs(fit.peaks()["time"].item() - true_peak),
        "ULM error (h)": abs(scores.idxmax() - true_peak),
        "coverage": np.mean((band["lower"] <= truth) & (truth <= band["upper"])),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=8)
    parser.add_argument("--method", default="nuts")
    parser.add_argument("--seed", type=int, default=200)
    options = parser.parse_args()
    for wrong in (0, LISTED // 3):
        results = pd.DataFrame(
            [one_experiment(options.seed + i, wrong, options.method) for i in range(options.count)]
        )
        print(f"{wrong} of {LISTED} wrong:", results.mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
