"""Each gene's transcription over time: its mRNA with the delay of decay taken out.

Transcription is a Gaussian process that starts at rest in each condition, and the mRNA follows it through the
ODE. The decay rate and the size of the change are integrated over grids.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from tfgp.analysis.genome.evidence import SIZES, Evidence, leading_factor
from tfgp.analysis.genome.profiles import Profiles, indicators
from tfgp.ops.grid import Grid
from tfgp.ops.response import Response

_DECAY_SCORES = np.linspace(-2, 2, 5)  # in prior SDs
_TYPICAL_DECAY = 5.0  # per span of the experiment
_MOST_FEATURES = 14
_POINTS = 49


@dataclass(frozen=True, eq=False)
class Deconvolver:
    nuisances: np.ndarray
    responses: np.ndarray  # (decays, samples, features): what each feature of transcription does to the mRNA
    features: np.ndarray  # (points, features)
    points: pd.DataFrame  # condition, time, and whether a sample was taken there

    @classmethod
    def for_samples(cls, samples: pd.DataFrame, nuisances: np.ndarray) -> Self:
        sampled = np.unique(samples["time"])
        start = 0.0 if sampled[0] < 0 < sampled[-1] else sampled[0]
        span, fine = sampled[-1] - start, np.linspace(start, sampled[-1], _POINTS)
        times = np.union1d(sampled, fine[np.abs(fine[:, None] - sampled).min(axis=1) > 1e-6 * span])
        elapsed, own = np.maximum(times - start, 0), np.maximum(samples["time"].to_numpy(float) - start, 0)
        grid = Grid(np.union1d(0, elapsed), order=2)
        lengthscale = 0.75 * np.sqrt(np.median(np.diff(np.union1d(0, own))) * span)
        kernel = np.exp(-(((grid.nodes[:, None] - grid.nodes) / max(lengthscale, span / 10)) ** 2))
        basis = leading_factor(kernel - np.outer(kernel[0], kernel[0]), _MOST_FEATURES)
        decays = _TYPICAL_DECAY / span * np.exp(_DECAY_SCORES)
        source, at_rest = np.zeros(len(decays), np.int64), np.ones(1)
        unit = Response().run(basis[None], decays, source, at_rest, *grid.steps_to(own))[0]
        inside = indicators(samples, ["condition"])
        responses = inside[:, :, None] * (decays[:, None, None] * unit)[:, :, None, :]

        by_condition = samples.groupby("condition", sort=False)["time"]
        points = pd.MultiIndex.from_product([list(by_condition.groups), times], names=["condition", "time"])
        table = points.to_frame(index=False).assign(
            sampled=points.isin(samples.set_index(points.names).index)
        )
        kept = (table["time"] <= table["condition"].map(by_condition.max())).to_numpy()
        features = np.kron(np.eye(inside.shape[1]), basis[grid.node_at(elapsed)])[kept]
        return cls(
            nuisances, responses.reshape(*unit.shape[:2], -1), features, table[kept].reset_index(drop=True)
        )

    def __call__(self, profiles: Profiles) -> np.ndarray:
        """Each gene's posterior mean weights on `features`."""
        evidence = [Evidence(profiles, self.nuisances, response) for response in self.responses]
        log_posterior = np.array([one.without_template() for one in evidence])
        posterior = softmax(log_posterior - _DECAY_SCORES[:, None, None] ** 2 / 2, axis=(0, 2))
        return np.einsum(
            "dgh,dghr->gr", posterior * SIZES, np.array([one.coefficients() for one in evidence])
        )
