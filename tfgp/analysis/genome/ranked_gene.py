"""One ranked gene's curve as a target, and its data, as tables."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tfgp.analysis.genome.evidence import Evidence
from tfgp.analysis.genome.ranking import Ranker
from tfgp.analysis.genome.shapes import draws_without
from tfgp.errors import InputError, unknown_name

if TYPE_CHECKING:
    from tfgp.fit import Fit

_DRAWS = 400


def ranked_gene(fit: "Fit", data: Any, gene: str, tf: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curve (condition, curve, time, median, lower, upper) and the data (condition, time, value).

    The band covers the gene's kinetics and effect. The data have their technical offsets taken out.
    """
    ranker = Ranker(fit, data, tf)
    genome, samples = ranker.genome, ranker.samples
    if gene not in genome.genes:
        raise unknown_name("gene", gene, genome.genes)
    row = genome.genes.get_loc(gene)
    if not genome.measured[row]:
        raise InputError(
            f"{gene} is not expressed, or has too few values, so it has no curve. Choose another gene."
        )
    folds = (draws_without(ranker.draws, out, ranker.seed) for rows, out in ranker.folds() if row in rows)
    points = samples[["condition", "curve"]].drop_duplicates()
    points = points.merge(pd.Series(fit.curves.times(), name="time"), how="cross")
    points = points[points["time"] <= points["curve"].map(samples.groupby("curve")["time"].max())]
    scorer = ranker.scorer_for(next(folds, ranker.draws), points)
    at_samples, at_points = np.split(scorer.templates.values, [len(samples)], axis=2)
    scorer = replace(scorer, templates=replace(scorer.templates, values=at_samples))

    profile = genome.profiles[np.array([row])]
    evidence = Evidence(profile, scorer.nuisances, scorer.drift)
    joint = (scorer.joint(evidence)[0][0] * [[1 - ranker.rising[row]], [ranker.rising[row]]]).ravel()
    drawn = np.searchsorted(joint.cumsum() / joint.sum(), (np.arange(_DRAWS) + 0.5) / _DRAWS)
    at_samples, at_points = (x.reshape(len(joint), -1)[drawn] for x in (at_samples, at_points))
    # The stated effects, unlike those learnt from the genome, tell a condition's baseline from the rest.
    stated = Evidence(profile, ranker.nuisances, scorer.drift)
    offsets = (
        stated.nuisance_coefficients(at_samples) * ranker.nuisances[:, None, :]
    )  # samples, draws, effects
    first_of_curve = pd.Series(np.arange(len(samples))).groupby(samples["curve"].to_numpy()).first()
    baselines = offsets[first_of_curve[points["curve"]], :, : ranker.technical.start].sum(axis=2)
    lower, median, upper = genome.in_data_units(
        row, np.quantile(at_points.T + baselines, [0.025, 0.5, 0.975], 1)
    )
    corrected = profile.values[0] - offsets[:, :, ranker.technical].sum(axis=2).mean(axis=1)
    observed = samples[["condition", "time"]].assign(value=genome.in_data_units(row, corrected))
    return points.assign(median=median, lower=lower, upper=upper), observed[profile.weights[0] > 0]
