"""Each gene's transcription over time: its mRNA with the delay of decay taken out.

Transcription is a Gaussian process that starts at rest in each condition, and the mRNA follows it through the
ODE. The decay rate and the size of the change are integrated over grids.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from tfgp.genome.evidence import SIZES, Evidence, leading_factor
from tfgp.genome.profiles import Profiles, indicators
from tfgp.ops.grid import Grid
from tfgp.ops.response import Response, Steps
from tfgp.timescales import default_start, typical_decay, typical_lengthscale

_DECAY_SCORES = np.linspace(-2, 2, 5)  # in prior SDs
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
        start = default_start(samples["time"].to_numpy())
        times = _output_times(np.unique(samples["time"]), start)
        elapsed = np.maximum(times - start, 0)
        sample_elapsed = np.maximum(samples["time"].to_numpy(float) - start, 0)
        grid = Grid(np.union1d(0, elapsed), order=2)
        basis = _basis(grid.nodes, np.unique(sample_elapsed))

        decays = typical_decay(elapsed[-1]) * np.exp(_DECAY_SCORES)
        source, at_rest = np.zeros(len(decays), np.int64), np.ones(1)
        wanted = np.tile(sample_elapsed, (len(decays), 1))
        (steps,) = Steps().run(decays, wanted, grid.edges, grid.polynomials)
        solved = Response().run(basis[None], decays, wanted, source, at_rest, steps)[0]
        inside = indicators(samples, ["condition"])
        responses = inside[:, :, None] * (decays[:, None, None] * solved)[:, :, None, :]
        responses = responses.reshape(len(decays), len(samples), -1)

        points = _points(samples, times)
        last_sampled = points["condition"].map(samples.groupby("condition")["time"].max())
        kept = (points["time"] <= last_sampled).to_numpy()
        features = np.kron(np.eye(inside.shape[1]), grid.interpolation(elapsed) @ basis)
        return cls(nuisances, responses, features[kept], points[kept].reset_index(drop=True))

    def __call__(self, profiles: Profiles) -> np.ndarray:
        """Each gene's posterior mean weights on `features`."""
        by_decay = [Evidence(profiles, self.nuisances, response) for response in self.responses]
        log_likelihood = np.array([evidence.without_template() for evidence in by_decay])
        coefficients = np.array([evidence.coefficients() for evidence in by_decay])
        posterior = softmax(log_likelihood - _DECAY_SCORES[:, None, None] ** 2 / 2, axis=(0, 2))
        return np.einsum("dgh,dghr->gr", posterior * SIZES, coefficients)


def _output_times(sampled: np.ndarray, start: float) -> np.ndarray:
    """A fine grid that includes the sampling times."""
    fine = np.linspace(start, sampled[-1], _POINTS)
    apart = np.abs(fine[:, None] - sampled).min(axis=1) > 1e-6 * (sampled[-1] - start)
    return np.union1d(sampled, fine[apart])


def _basis(nodes: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """(nodes, features) of a GP that is zero at the start. `elapsed` is the distinct sampling times since then."""
    gap, span = float(np.median(np.diff(elapsed))), elapsed[-1]
    lengthscale = max(typical_lengthscale(gap, span), span / 10)
    kernel = np.exp(-(((nodes[:, None] - nodes) / lengthscale) ** 2))
    return leading_factor(kernel - np.outer(kernel[0], kernel[0]), _MOST_FEATURES)


def _points(samples: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    points = pd.MultiIndex.from_product([samples["condition"].unique(), times], names=["condition", "time"])
    return points.to_frame(index=False).assign(sampled=points.isin(samples.set_index(points.names).index))
