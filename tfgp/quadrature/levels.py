"""A normal in place of the prior of each gene's level, which is mostly log-normal."""

import numpy as np
from scipy.special import softmax

from tfgp.models.priors import Prior


class Levels:
    """In SDs of each gene. `usual` is the mean and SD of a normal with the prior's median and about its width."""

    def __init__(self, priors: list[Prior], scale: np.ndarray) -> None:
        low, median, high = np.array([[prior.at(z) for prior in priors] for z in (-1, 0, 1)]) / scale
        self.usual, self._positive = (
            (median, (high - low) / 2),
            np.array([prior.down == 0 for prior in priors]),
        )
        self._spread = np.array([prior.spread for prior in priors])

    def matched(
        self, mean: np.ndarray, variance: np.ndarray, centre: np.ndarray, sd: np.ndarray
    ) -> np.ndarray:
        """The normal under which the posterior has the true prior's mean and variance, as in expectation propagation.

        `mean` and `variance` are the posterior's under the normal of `centre` and `sd`.
        """
        median, width = self.usual
        precision = np.maximum(1 / variance - 1 / sd**2, 0.1 / variance)  # of the data alone
        peak = mean + (mean - centre) / sd**2 / precision
        reach = 4 / np.sqrt(precision)
        points = np.linspace(np.maximum(peak - reach, 0), np.maximum(peak, 0) + reach, 81)[1:]
        height = -precision * (points - peak) ** 2 / 2 - np.log(points)
        height -= (np.log(points / np.where(self._positive, median, 1)) / self._spread) ** 2 / 2
        weights = softmax(height, axis=0)
        wanted = np.sum(weights * points, axis=0)
        # Between the prior's own width, and a third of what the data allow.
        own = (1 / (np.sum(weights * (points - wanted) ** 2, axis=0) + 1e-300) - precision).clip(
            width**-2, None
        )
        own = np.minimum(own, np.maximum(9 * precision, width**-2))
        return np.where(self._positive, [wanted + (wanted - peak) * precision / own, own**-0.5], self.usual)

    def allowed(self, level: np.ndarray) -> np.ndarray:
        """Draws of (..., genes), with the few below a bound at zero folded back."""
        return np.where(self._positive, np.abs(level), level)
