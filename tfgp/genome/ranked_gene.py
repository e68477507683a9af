"""One ranked gene's curve as a target, and its data, as tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tfgp.errors import InputError, unknown_name
from tfgp.genome.evidence import Evidence
from tfgp.genome.ranking import Ranker
from tfgp.results.posterior import Posterior

_DRAWS = 400


def ranked_gene(
    fit: Posterior, data: Any, gene: str, tf: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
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
    points = _curve_points(samples, fit.curves.times())
    at_samples, at_points = _drawn_templates(ranker, row, points)

    # The stated effects, unlike those learnt from the genome, tell a condition's baseline from the rest.
    profile = genome.profiles[np.array([row])]
    coefficients = Evidence(profile, ranker.nuisances, ranker.scorer.drift).nuisance_coefficients(at_samples)
    offsets = coefficients * ranker.nuisances[:, None, :]  # (samples, draws, effects)
    first_of_curve = pd.Series(np.arange(len(samples))).groupby(samples["curve"].to_numpy()).first()
    baselines = offsets[first_of_curve[points["curve"]], :, : ranker.technical.start].sum(axis=2)
    band = np.quantile(at_points.T + baselines, [0.025, 0.5, 0.975], axis=1)
    lower, median, upper = genome.in_data_units(row, band)
    corrected = profile.values[0] - offsets[:, :, ranker.technical].sum(axis=2).mean(axis=1)
    observed = samples[["condition", "time"]].assign(value=genome.in_data_units(row, corrected))
    return points.assign(median=median, lower=lower, upper=upper), observed[profile.weights[0] > 0]


def _curve_points(samples: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    """Each curve at `times`, up to its last sample."""
    curves = samples[["condition", "curve"]].drop_duplicates()
    points = curves.merge(pd.Series(times, name="time"), how="cross")
    return points[points["time"] <= points["curve"].map(samples.groupby("curve")["time"].max())]


def _drawn_templates(ranker: Ranker, row: int, points: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Templates in proportion to their posterior for one gene: (draws, samples) and (draws, points)."""
    left_out = next((targets for rows, targets in ranker.folds() if row in rows), None)
    templates = ranker.templates(left_out, points)
    at_samples, at_points = np.split(templates.values, [len(ranker.samples)], axis=2)
    scorer = replace(ranker.scorer, templates=replace(templates, values=at_samples))
    evidence = Evidence(ranker.genome.profiles[np.array([row])], scorer.nuisances, scorer.drift)
    joint, *_ = scorer.joint(evidence)
    posterior = (joint[0] * [[1 - ranker.rising[row]], [ranker.rising[row]]]).ravel()
    drawn = np.searchsorted(posterior.cumsum() / posterior.sum(), (np.arange(_DRAWS) + 0.5) / _DRAWS)
    return at_samples.reshape(len(posterior), -1)[drawn], at_points.reshape(len(posterior), -1)[drawn]
