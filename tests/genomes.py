"""Simulated genomes with known targets, and the score by direct calculation. The benchmark uses them too."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import multivariate_t

import tfgp
from tfgp.genome.evidence import DEGREES, SIZES
from tfgp.genome.scoring import log_bayes_factor
from tfgp.simulation import pulse

TIMES = np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 12.0])
KNOWN = [f"known{number}" for number in range(5)]


def driven(activity, folds, rng):
    """Genes × times, from 1 at the start to `folds` at the extreme; and their half-lives."""
    half_lives = np.exp(rng.uniform(np.log(0.5), np.log(6), len(folds)))
    params = {"decay": np.log(2) / half_lives}
    exact = tfgp.simulate(activity, TIMES, genes=len(folds), replicates=1, noise=0, params=params, seed=0)
    change = exact.data.matrix.to_numpy()
    change = change - change[:, :1]
    return 1 + (np.asarray(folds)[:, None] - 1) * change / change.max(axis=1, keepdims=True), half_lives


def late_pulse(time):
    return np.exp(-(((time - 9) / 2) ** 2))


def genome(seed, size=2000, values="counts", hard=True):
    """Data in two replicates, and the targets' half-lives. A gene's name begins with its kind.

    Of the genes 8% double with the TF and 2% halve. A hard genome also has 20% that drift, 5% that follow
    another TF, a technical factor, series offsets and outliers.
    """
    rng, part = np.random.default_rng(seed), size // 100
    kinds = {"known": driven(pulse(12), [4.0] * 5, rng), "up": driven(pulse(12), [2.0] * 8 * part, rng)}
    half_lives = np.concatenate([own for _, own in kinds.values()])
    means = {kind: mean for kind, (mean, _) in kinds.items()}
    means["down"] = driven(pulse(12), [0.5] * 2 * part, rng)[0]
    if hard:
        kernel = np.exp(-(((TIMES[:, None] - TIMES) / 7) ** 2)) + 1e-9 * np.eye(len(TIMES))
        drift = rng.standard_normal((20 * part, len(TIMES))) @ np.linalg.cholesky(kernel).T
        means |= {
            "other": driven(late_pulse, rng.uniform(1.5, 4, 5 * part), rng)[0],
            "drift": np.exp(drift * rng.uniform(0.1, 0.6, (len(drift), 1))),
        }
    means["flat"] = np.ones((size - sum(map(len, means.values())), len(TIMES)))
    genes = [f"{kind}{number}" for kind, mean in means.items() for number in range(len(mean))]
    mean = np.tile(np.vstack(list(means.values())), 2) * np.exp(
        rng.uniform(np.log(50), np.log(3000), (size, 1))
    )
    if hard:
        mean *= np.exp(np.outer(rng.normal(0, 0.12, size), rng.standard_normal(mean.shape[1])))
        mean *= np.exp(rng.normal(0, 0.1, (size, 2))).repeat(len(TIMES), axis=1)
        mean *= np.where(rng.random(mean.shape) < 0.003, 3, 1)
    shape = 1 / rng.lognormal(np.log(0.08), 0.3, (size, 1)) ** 2
    noisy = mean * rng.gamma(shape, 1 / shape, mean.shape)
    samples = pd.DataFrame({"time": np.tile(TIMES, 2), "replicate": np.repeat([1, 2], len(TIMES))})
    samples.insert(0, "sample", [f"s{number}" for number in samples.index])
    matrix = pd.DataFrame(rng.poisson(noisy) if values == "counts" else noisy, genes, samples["sample"])
    data = tfgp.read(matrix.rename_axis(index="gene", columns=None), samples=samples, values=values)
    return data, pd.Series(half_lives, genes[: len(half_lives)])


def network(seed):
    """For a hard `genome`: TFs that follow the pulse, its opposite and the late pulse, and 40 that do nothing."""
    rng = np.random.default_rng(seed)
    regulons = {
        "Early": [(f"up{n}", 1) for n in range(20)] + [(f"down{n}", -1) for n in range(5)],
        "Falling": [(f"up{n}", -1) for n in range(20, 40)],
        "Late": [(f"other{n}", 1) for n in range(20)],
    }
    for number, size in enumerate(np.geomspace(5, 300, 40).astype(int)):
        regulons[f"Idle{number}"] = [(f"flat{n}", 1) for n in rng.choice(1000, size, replace=False)]
    rows = [(tf, *link) for tf, links in regulons.items() for link in links]
    return pd.DataFrame(rows, columns=["source", "target", "weight"])


def shuffled(links, rng):
    return links.assign(target=rng.permutation(links["target"].to_numpy())).drop_duplicates(
        ["source", "target"]
    )


def discoveries(table, kind="up"):
    """At a stated FDR of 5%: the share of calls that are false, and the share of `kind` that is called."""
    table = table[~table["used"]]
    called = table["fdr"] <= 0.05
    false = called & ~table["gene"].str.match("up|down")
    return false.sum() / max(called.sum(), 1), called[table["gene"].str.match(kind)].mean()


def batched_and_direct_scores(ranker, genes):
    """Both under one prior for the undriven genes, which is even."""
    rows = ranker.genome.genes.get_indexer(genes)
    scores = ranker.scorer(ranker.genome.profiles[rows])
    even = np.full(scores.undriven.shape[1], 1 / scores.undriven.shape[1])
    batched = logsumexp(log_bayes_factor(scores, ranker.rising[rows], even), axis=1)
    return batched, np.array([_direct_score(ranker, row) for row in rows])


def _direct_score(ranker, row):
    """The log Bayes factor from a dense multivariate t for each size of drift."""
    scorer, profiles = ranker.scorer, ranker.genome.profiles
    seen = profiles.weights[row] > 0
    values, nuisances, drift = profiles.values[row, seen], scorer.nuisances[seen], scorer.drift[seen]
    direction = np.where(scorer.templates.effects > 0, ranker.rising[row], 1 - ranker.rising[row])
    target, indirect, other = [], [], []
    for size in SIZES:
        shape = np.diag(1 / profiles.weights[row, seen]) + nuisances @ nuisances.T + size**2 * drift @ drift.T
        log_density = multivariate_t(shape=shape, df=DEGREES).logpdf
        target.append(log_density(values - scorer.templates.values[:, :, seen]))
        indirect.append(log_density(values - scorer.indirect[:, seen]))
        other.append(log_density(values))
    undriven = np.append(logsumexp(indirect, axis=0, b=scorer.indirect_prior), other)
    return logsumexp(target, b=scorer.prior * direction) - logsumexp(undriven, b=1 / len(undriven))
