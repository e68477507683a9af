"""PyMC's full-rank ADVI beside `fit("variational")`, on the same PyMC model of p53."""

import time

import numpy as np
import pymc as pm

import tfgp


def main() -> None:
    model = tfgp.Linear(tfgp.datasets.p53(), paper=True)
    exact = (
        model.fit(seed=1, progress=False)
        .idata.posterior["standardised"]
        .stack(n=("chain", "draw"))
        .T.to_numpy()
    )

    def show(name: str, started: float, draws: np.ndarray) -> None:
        shift = np.abs(draws.mean(0) - exact.mean(0)) / exact.std(0)
        ratio = draws.std(0) / exact.std(0)
        seconds = time.perf_counter() - started
        print(
            f"{name}: {seconds:.1f} s, worst shift {shift.max():.2f}, SD ratios {ratio.min():.2f} to {ratio.max():.2f}"
        )

    started = time.perf_counter()
    show(
        "tfgp",
        started,
        model.fit("variational", 1, progress=False).idata.posterior["standardised"][0].to_numpy(),
    )
    started = time.perf_counter()
    approximation = pm.fit(30_000, "fullrank_advi", model.pymc, random_seed=1, progressbar=False)
    mean, covariance = (x.eval(mode="FAST_COMPILE") for x in (approximation.mean, approximation.cov))
    show("PyMC, 30,000 steps", started, np.random.default_rng(1).multivariate_normal(mean, covariance, 1000))


if __name__ == "__main__":
    main()
