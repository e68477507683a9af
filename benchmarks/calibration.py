"""Are the bands honest? Simulation-based calibration, and coverage of curves that no GP made.

python benchmarks/calibration.py [sbc] [coverage] [--count N] [--jobs N] [--motifs A B]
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
KINETICS = ("decay", "delay", "basal", "sensitivity", "michaelis", "protein_decay")


def fitted(model: tfgp.Linear, method: str, seed: int, **options: int) -> tfgp.Fit:
    chains = {"chains": 1, "cores": 1, "target_accept": 0.9} if method == "nuts" else {}
    with warnings.catch_warnings(action="ignore", category=tfgp.FitWarning):
        return model.fit(method, seed, starts=1, progress=False, pointwise=False, **chains, **options)


def sbc_priors(motif: str, values: str, paper: bool) -> dict[str, tuple[float, float]]:
    priors = {"decay": (0.15, 1.5), "basal": (0.3, 1.5), "sensitivity": (0.5, 3), "noise": (0.08, 0.4)}
    if values == "counts":  # tens to hundreds of reads, and a mean that stays above zero
        priors |= {"basal": (20, 60), "sensitivity": (2, 6), "noise": (0.05, 0.2)}
    priors |= {"lengthscale": (2, 7)} | ({} if motif == "linear" else {"amplitude": (0.7, 2)})
    if not paper:
        priors |= {
            "delay": (0.2, 1.5),
            "latency": (0.3, 2),
            "departure": (0.5, 3) if values == "counts" else (0.05, 0.5),
        }
    own = {
        "linear": {},
        "cascade": {"protein_decay": (0.3, 2)} | ({} if paper else {"start_level": (0.5, 2)}),
    }
    return priors | own.get(motif, {"michaelis": (0.4, 2.5)})


def prior_curves(motif: str, truth: dict, settings: dict, genes: int, rng: np.random.Generator) -> tuple:
    """The latent curve and each gene's own input, as functions of time.

    The paper's curve comes from its kernel. The default one is defined by its features, which depend on the
    sampling times alone, so those are taken from a model of other data.
    """
    grid = np.linspace(0, SPAN, 481)
    if settings["paper"]:
        kernel = np.exp(-(((grid[::4, None] - grid[::4]) / truth["lengthscale"]) ** 2))
        kernel -= np.outer(kernel[0], kernel[0]) * (motif != "cascade")
        curve = rng.multivariate_normal(0 * grid[::4], kernel, method="eigh", check_valid="ignore")
        return CubicSpline(grid[::4], truth.get("amplitude", 1) * curve), None
    spec = tfgp.Linear(tfgp.simulate(pulse(SPAN), SBC_TIMES, seed=0).data).spec
    scales = {name: np.array([truth[name]]) for name in ("lengthscale", "latency")}
    fine = spec.basis.grid.interpolation(grid)
    features = fine @ spec.basis.features(scales).eval(mode="FAST_COMPILE")[:, 1:]
    curve = truth.get("start_level", 0) + truth.get("amplitude", 1) * features @ rng.normal(
        size=features.shape[1]
    )
    size = truth["departure"] * (truth["decay"] + spec.slow_rate) * spec.design.mrna.relative_change[0, 0]
    shapes = spec.spline.departures[:, :-1]
    own = fine @ shapes @ rng.normal(size=(shapes.shape[1], genes)) * size
    return CubicSpline(grid, curve), CubicSpline(grid, own)


def sbc_ranks(
    motif: str, seed: int, values: str = "gaussian", paper: bool = False, genes: int = 3
) -> dict[str, int]:
    """Draw everything from the prior, integrate by SciPy, fit, and rank the truth among the draws."""
    rng, priors = np.random.default_rng([seed, 1]), sbc_priors(motif, values, paper)
    sizes = dict.fromkeys(["decay", "basal", "sensitivity", "michaelis", "delay", "departure"], genes)
    sizes["noise"] = genes + (motif == "cascade")
    truth = {
        name: np.exp(rng.normal(np.log(low * high) / 2, np.log(high / low) / (2 * 1.959964), sizes.get(name)))
        for name, (low, high) in priors.items()
    }
    settings = {"tf": "TF", "priors": priors, "noise_model": "gene", "offsets": False, "paper": paper}
    settings |= {} if paper else {"fixed": {"transient_sd": 0}}
    curve, own_input = prior_curves(motif, truth, settings, genes, rng)
    simulation = tfgp.simulate(
        curve,
        SBC_TIMES,
        motif=motif,
        genes=genes,
        replicates=2,
        noise=by_gene(truth["noise"], genes),
        params={name: x for name, x in truth.items() if name in KINETICS},
        values=values,
        own_input=own_input,
        seed=seed,
    )
    fit = fitted(
        getattr(tfgp, MOTIFS[motif])(simulation.data, **settings), "nuts", seed, draws=5 * (RANKS - 1)
    )

    order, activity = fit.design.genes, simulation.activity(PROBES)
    observed = simulation.data.matrix.loc[order].to_numpy().reshape(len(order), 2, -1)
    noiseless = simulation.expression.set_index("gene").loc[order, "value"].to_numpy().reshape(observed.shape)

    def log_likelihood(level: np.ndarray, noise: np.ndarray) -> np.ndarray:
        if values == "counts":
            return stats.nbinom.logpmf(observed, noise**-2, 1 / (1 + level * noise**2)).sum(axis=(-3, -2, -1))
        return stats.norm.logpdf(observed, level, noise).sum(axis=(-3, -2, -1))

    pairs = {
        name: (fit.draws(name)[:, 0], np.ravel(truth[name])[0])
        for name in ("decay", "delay", "lengthscale", "noise")
        if name in truth
    }
    pairs |= {
        f"activity({t:g})": (x, true)
        for t, x, true in zip(PROBES, fit.curves.activity(PROBES)[:, 0, 0].T, activity, strict=True)
    }
    pairs["log likelihood"] = (
        log_likelihood(fit.curves.expression(SBC_TIMES), fit.draws("noise")[:, :, None, None]),
        log_likelihood(noiseless, truth["noise"][:, None, None]),
    )
    return {name: int(np.sum(draws[::5] < true)) for name, (draws, true) in pairs.items()}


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
    parser.add_argument("studies", nargs="*", default=["sbc", "coverage"])
    parser.add_argument("--count", type=int, help="data sets for each row; default 200 for sbc, else 24")
    parser.add_argument("--motifs", nargs="+", default=list(MOTIFS), choices=list(MOTIFS))
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    run = partial(repeat, first_seed=options.seed, jobs=options.jobs)
    if "sbc" in options.studies:
        cases = [(motif, "gaussian", False) for motif in options.motifs]
        cases += [("linear", "counts", False), ("linear", "counts", True), ("linear", "gaussian", True)]
        limit = 0.01 / (8 * len(cases))
        print(f"p-values of uniform ranks; 1% family-wise needs each above {limit:.5f}")
        for motif, values, paper in cases:
            p = run(partial(sbc_ranks, motif, values=values, paper=paper), options.count or 200).apply(
                uniformity
            )
            print(
                motif,
                values,
                f"{paper=}",
                "passes" if p.min() > limit else "FAILS",
                p.round(4).to_dict(),
                flush=True,
            )
    if "coverage" in options.studies:
        for method in options.methods:
            for motif in options.motifs:
                results = run(partial(recovery, motif, method), options.count or 24)
                error = f"± {results['coverage'].sem():.3f}"
                print(motif, method, results.mean().round(3).to_dict(), error, flush=True)


if __name__ == "__main__":
    main()
