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


def driven(activity, folds, rng, delays=0.0):
    """Genes × times, from 1 at the start to `folds` at the extreme; and their half-lives."""
    half_lives = np.exp(rng.uniform(np.log(0.5), np.log(6), len(folds)))
    params = {"decay": np.log(2) / half_lives, "delay": delays}
    exact = tfgp.simulate(activity, TIMES, genes=len(folds), replicates=1, noise=0, params=params, seed=0)
    change = exact.data.matrix.to_numpy()
    change = change - change[:, :1]
    return 1 + (np.asarray(folds)[:, None] - 1) * change / change.max(axis=1, keepdims=True), half_lives


def late_pulse(time):
    return np.exp(-(((time - 9) / 2) ** 2))


def _drift(count, rng, lengthscale=7):
    kernel = np.exp(-(((TIMES[:, None] - TIMES) / lengthscale) ** 2)) + 1e-9 * np.eye(len(TIMES))
    return rng.standard_normal((count, len(TIMES))) @ np.linalg.cholesky(kernel).T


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
        drift = _drift(20 * part, rng)
        means |= {
            "other": driven(late_pulse, rng.uniform(1.5, 4, 5 * part), rng)[0],
            "drift": np.exp(drift * rng.uniform(0.1, 0.6, (len(drift), 1))),
        }
    means["flat"] = np.ones((size - sum(map(len, means.values())), len(TIMES)))
    genes = [f"{kind}{number}" for kind, mean in means.items() for number in range(len(mean))]
    data = _measured(pd.DataFrame(np.vstack(list(means.values())), genes), rng, values, hard)
    return data, pd.Series(half_lives, genes[: len(half_lives)])


def _measured(folds, rng, values="counts", hard=True):
    """Two replicates of genes × times. If `hard`, with a technical factor, series offsets and outliers."""
    size = len(folds)
    mean = np.tile(folds, 2) * np.exp(rng.uniform(np.log(50), np.log(3000), (size, 1)))
    if hard:
        mean *= np.exp(np.outer(rng.normal(0, 0.12, size), rng.standard_normal(mean.shape[1])))
        mean *= np.exp(rng.normal(0, 0.1, (size, 2))).repeat(len(TIMES), axis=1)
        mean *= np.where(rng.random(mean.shape) < 0.003, 3, 1)
    shape = 1 / rng.lognormal(np.log(0.08), 0.3, (size, 1)) ** 2
    noisy = mean * rng.gamma(shape, 1 / shape, mean.shape)
    samples = pd.DataFrame({"time": np.tile(TIMES, 2), "replicate": np.repeat([1, 2], len(TIMES))})
    samples.insert(0, "sample", [f"s{number}" for number in samples.index])
    matrix = pd.DataFrame(rng.poisson(noisy) if values == "counts" else noisy, folds.index, samples["sample"])
    return tfgp.read(matrix.rename_axis(index="gene", columns=None), samples=samples, values=values)


def microarray(seed, size=4000):
    """One replicate of log2 intensities, above a background in which dim genes are noisy.

    Of the genes 3% change 1.5 to 10-fold with the TF, after delays of up to 2, and a fifth of those fall. They depart
    from it by about half of their change, and some by far more. A fifth of the others drift a little.
    """
    rng, count = np.random.default_rng(seed), 3 * size // 100
    heights = np.append([4.0] * 5, np.exp(rng.uniform(np.log(1.5), np.log(10), count - 5)))
    logs = _drift(size, rng) * rng.uniform(0.05, 0.3, (size, 1)) * (rng.random((size, 1)) < 0.2)
    heights[5::5] **= -1
    misfits = np.append([0.1] * 5, rng.lognormal(np.log(0.5), 0.9, count - 5).clip(0, 1.5))
    departures = _drift(count, rng, 2.5) * (np.log(heights) * misfits)[:, None]
    logs[:count] = np.log(driven(pulse(12), heights, rng, rng.uniform(0, 2, count))[0]) + departures
    intensity = 50 + np.exp(logs + rng.normal(5, 1.5, (size, 1)))
    values = np.log2(intensity) + (0.1 + 12 / intensity) * rng.standard_normal(logs.shape)
    genes = KNOWN + [f"{'up' if number < count else 'flat'}{number}" for number in range(5, size)]
    samples = pd.DataFrame({"sample": [f"s{time:g}" for time in TIMES], "time": TIMES})
    matrix = pd.DataFrame(values, pd.Index(genes, name="gene"), samples["sample"].tolist())
    return tfgp.read(matrix, samples=samples, values="log2")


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


def overlapping(seed, size=4000, tfs=200):
    """Data, a network, and the true onsets of its five active TFs: three pulses and two steps, one of which falls.

    An active TF has 20 to 80 listed targets, of which 70% respond after delays of 0.2 to 0.8. A fifth of all genes
    drift. Every regulon favours the same popular genes, and a quarter of the idle TFs take 20% to 80% of their
    targets from an active one.
    """
    rng, genes = np.random.default_rng(seed), pd.Index([f"g{number}" for number in range(size)])
    popularity = rng.lognormal(0, 1, size)

    def drawn(count):
        targets = rng.choice(size, count, replace=False, p=popularity / popularity.sum())
        return pd.Series(rng.choice([1, -1], count, p=[0.85, 0.15]), targets)

    onsets = pd.Series(rng.uniform(1, 7, 5), [f"Active{number}" for number in range(5)])
    regulons = {tf: drawn(rng.integers(20, 81)) for tf in onsets.index}
    folds = np.exp(_drift(size, rng) * rng.uniform(0.1, 0.6, (size, 1)) * (rng.random((size, 1)) < 0.2))
    for (tf, onset), is_step, sign in zip(onsets.items(), [0, 0, 0, 1, 1], [1, 1, 1, 1, -1], strict=True):
        own = regulons[tf][rng.random(len(regulons[tf])) < 0.7]
        heights = rng.uniform(1.5, 4, len(own)) ** (sign * own.to_numpy())
        delays = rng.uniform(0.2, 0.8, len(own))
        folds[own.index] *= driven(_switch(onset, is_step), heights, rng, delays)[0]
    for number in range(tfs - 5):
        own = drawn(count := int(np.exp(rng.uniform(np.log(8), np.log(200)))))
        if number % 4 == 0:
            lender = regulons[rng.choice(onsets.index)]
            taken = lender.sample(
                min(round(count * rng.uniform(0.2, 0.8)), len(lender) // 2), random_state=rng
            )
            own = taken.combine_first(own.iloc[len(taken) :])
        regulons[f"Idle{number}"] = own
    links = pd.concat(regulons, names=["source", "target"]).rename("weight").reset_index()
    return _measured(pd.DataFrame(folds, genes), rng), links.assign(target=genes[links["target"]]), onsets


def _switch(onset, is_step):
    """From 0 to 1, and halfway at `onset`. A pulse then goes back as it came."""
    width = min(onset, 2.0)

    def curve(time):
        phase = np.clip((time - onset) / width + 1, 0, 2 if is_step else 4)
        return np.sin(phase * np.pi / 4) ** 2

    return curve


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
