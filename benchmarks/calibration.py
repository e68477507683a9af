"""Are the bands honest? Simulation-based calibration, coverage of curves that no GP made, and design advice.

python benchmarks/calibration.py [sbc] [coverage] [design] [--count N] [--jobs N] [--motifs A B]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from scipy.interpolate import CubicSpline

import tfgp
from tfgp.simulation import pulse, step, two_pulses

MOTIFS = {
    "linear": "Linear",
    "michaelis_menten": "MichaelisMenten",
    "repression": "Repression",
    "cascade": "Cascade",
}
METHODS = ("nuts", "variational", "laplace", "ml")
SPAN = 12.0
SBC_TIMES = np.array([0, 1.5, 3, 6, 9, 12])
PROBES = np.array([2.0, 6.0, 11.0])
RANKS = 100


def fitted(model: tfgp.Linear, method: str, seed: int, **options: int) -> tfgp.Fit:
    chains = {"chains": 1, "tune": 300} if method == "nuts" else {}
    with warnings.catch_warnings(action="ignore", category=tfgp.FitWarning):
        return model.fit(method, seed, starts=1, progress=False, pointwise=False, **chains, **options)


def sbc_priors(motif: str) -> dict[str, tuple[float, float]]:
    priors = {"decay": (0.15, 1.5), "basal": (0.3, 1.5), "sensitivity": (0.5, 3), "noise": (0.08, 0.4)}
    priors |= {"lengthscale": (2, 7)} | ({} if motif == "linear" else {"amplitude": (0.7, 2)})
    own = {"linear": {}, "cascade": {"protein_decay": (0.3, 2)}}
    return priors | own.get(motif, {"michaelis": (0.4, 2.5)})


def sbc_ranks(motif: str, seed: int, genes: int = 3) -> dict[str, int]:
    """Draw everything from the prior without the package's help, fit, and rank the truth among the draws."""
    rng, priors = np.random.default_rng([seed, 1]), sbc_priors(motif)
    sizes = dict.fromkeys(["decay", "basal", "sensitivity", "michaelis"], genes)
    sizes["noise"] = genes + (motif == "cascade")
    truth = {
        name: np.exp(rng.normal(np.log(low * high) / 2, np.log(high / low) / (2 * 1.959964), sizes.get(name)))
        for name, (low, high) in priors.items()
    }
    grid = np.linspace(0, SPAN, 121)
    kernel = np.exp(-(((grid[:, None] - grid) / truth["lengthscale"]) ** 2))
    if motif != "cascade":
        kernel -= np.outer(kernel[0], kernel[0])
    curve = truth.get("amplitude", 1) * rng.multivariate_normal(
        0 * grid, kernel, method="eigh", check_valid="ignore"
    )
    params = {name: x for name, x in truth.items() if name not in ("lengthscale", "amplitude", "noise")}
    simulation = tfgp.simulate(
        CubicSpline(grid, curve),
        SBC_TIMES,
        motif=motif,
        genes=genes,
        replicates=2,
        noise=by_gene(truth["noise"], genes),
        params=params,
        seed=seed,
    )
    model = getattr(tfgp, MOTIFS[motif])(simulation.data, tf="TF", priors=priors, noise_model="gene")
    fit = fitted(model, "nuts", seed, draws=5 * (RANKS - 1))

    activity = simulation.activity(PROBES)
    if motif == "linear":
        activity = activity / np.sqrt(np.mean(simulation.activity(SBC_TIMES) ** 2))
    order, posterior = fit.model.problem.design.genes, fit.idata.posterior.isel(chain=0)
    values = simulation.data.matrix.loc[order].to_numpy().reshape(len(order), 2, -1)
    noiseless = simulation.expression.set_index("gene").loc[order, "value"].to_numpy().reshape(values.shape)
    noise = posterior["noise"].to_numpy()[:, :, None, None]
    pairs = {
        "decay": (posterior["decay"][:, 0], truth["decay"][0]),
        "lengthscale": (posterior["lengthscale"], truth["lengthscale"]),
        "noise": (posterior["noise"][:, 0], truth["noise"][0]),
        **{
            f"activity({t:g})": (fit.curves.activity(PROBES)[:, 0, 0, i], activity[i])
            for i, t in enumerate(PROBES)
        },
        "log likelihood": (
            stats.norm.logpdf(values, fit.curves.expression(SBC_TIMES), noise).sum(axis=(1, 2, 3)),
            stats.norm.logpdf(values, noiseless, truth["noise"][:, None, None]).sum(),
        ),
    }
    return {name: int(np.sum(np.asarray(draws)[::5] < true)) for name, (draws, true) in pairs.items()}


def by_gene(noise: np.ndarray, genes: int) -> pd.Series:
    return pd.Series(noise, [*(f"G{i + 1}" for i in range(genes)), "TF"][: len(noise)])


def uniformity(ranks: pd.Series) -> float:
    """A p-value from two Kolmogorov-Smirnov tests: of the ranks for a shift, and folded for the width."""
    uniform = (ranks + np.random.default_rng(0).uniform(size=len(ranks))) / RANKS
    return min(1.0, 2 * min(stats.kstest(x, "uniform").pvalue for x in (uniform, 2 * np.abs(uniform - 0.5))))


def recovery(motif: str, method: str, seed: int, times: int = 9, replicates: int = 3) -> dict[str, float]:
    """Default settings on a pulse, a step or two pulses. The band is judged on a fine grid, after the start."""
    sampled, fine = np.linspace(0, SPAN, times), np.linspace(0, SPAN, 49)[1:]
    shape = (pulse, step, two_pulses)[seed % 3](SPAN)
    simulation = tfgp.simulate(shape, sampled, motif=motif, replicates=replicates, noise=0.2, seed=seed)
    fit = fitted(getattr(tfgp, MOTIFS[motif])(simulation.data, tf="TF"), method, seed, draws=400)

    def normalised(on_fine: np.ndarray, on_sampled: np.ndarray) -> np.ndarray:
        return on_fine / np.sqrt(np.mean(on_sampled**2, axis=-1, keepdims=True))

    truth = normalised(simulation.activity(fine), simulation.activity(sampled))
    draws = normalised(*(fit.curves.activity(t)[:, 0, 0] for t in (fine, sampled)))
    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    shown = fit.activity(fine)
    as_shown = truth if motif == "linear" else simulation.activity(fine)
    return {
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "coverage as shown": np.mean((shown["lower"] <= as_shown) & (as_shown <= shown["upper"])),
        "correlation": np.corrcoef(median, truth)[0, 1],
        "band width": np.mean(upper - lower),
        "half-life error": np.median(np.abs(np.log2(fit.params["decay"] / simulation.params["decay"]))),
    }


def repeat(task: Callable, count: int, first_seed: int, jobs: int) -> pd.DataFrame:
    return pd.DataFrame(Parallel(jobs)(delayed(task)(first_seed + i) for i in range(count)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["sbc", "coverage", "design"])
    parser.add_argument("--count", type=int, help="data sets for each row; default 200 for sbc, else 24")
    parser.add_argument("--motifs", nargs="+", default=list(MOTIFS), choices=list(MOTIFS))
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    run = partial(repeat, first_seed=options.seed, jobs=options.jobs)
    if "sbc" in options.studies:
        limit = 0.01 / (7 * len(MOTIFS))
        print(f"p-values of uniform ranks; 1% family-wise needs each above {limit:.5f}")
        for motif in options.motifs:
            p = run(partial(sbc_ranks, motif), options.count or 200).apply(uniformity)
            print(motif, "passes" if p.min() > limit else "FAILS", p.round(4).to_dict(), flush=True)
    if "coverage" in options.studies:
        for method in options.methods:
            for motif in options.motifs:
                results = run(partial(recovery, motif, method), options.count or 24)
                error = f"± {results['coverage'].sem():.3f}"
                print(motif, method, results.mean().round(3).to_dict(), error, flush=True)
    if "design" in options.studies:
        for times in (4, 7, 13):
            for replicates in (1, 2, 4):
                results = run(
                    partial(recovery, "linear", "nuts", times=times, replicates=replicates),
                    options.count or 24,
                )
                print(f"{times} times × {replicates}", results.mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
