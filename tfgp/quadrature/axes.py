"""A parameter of each gene as a few nodes, each of which stands for the values between two edges."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from tfgp.models.parameters import Parameter
from tfgp.models.priors import Prior

type Values = Mapping[str, Any]  # by name, as in one draw of `Curves.values`


def _between(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Standard normal draws within limits."""
    return ndtri(np.clip(rng.uniform(ndtr(low), ndtr(high)), 1e-15, 1 - 1e-15)).clip(low, high)


class QuantileAxis:
    """For one prior that all genes have. `edges` are in its SDs, and the nodes are the medians between them."""

    def __init__(self, prior: Prior, edges: np.ndarray) -> None:
        self._prior, self._edges = prior, np.concatenate([[-np.inf], edges, [np.inf]])
        below = ndtr(self._edges)
        self.masses, self.nodes = np.diff(below), prior.at(ndtri((below[1:] + below[:-1]) / 2))

    def draw(self, index: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """From the prior, within the edges of these nodes."""
        return self._prior.at(_between(self._edges[index], self._edges[index + 1], rng))


class LogAxis:
    """For a parameter with a log-normal prior for each gene. `nodes` count in multiples of `unit`.

    The shared parameters, whose `powers` multiply the priors' medians, change only the nodes' masses. If the
    prior is bounded, it is the odds that are log-normal.
    """

    def __init__(self, nodes: np.ndarray, parameter: Parameter, unit: Any = 1.0) -> None:
        first = parameter.priors[0]
        self.nodes, self._unit, self._per_bound = nodes, unit, first.saturation / first.up
        odds = nodes / (1 - nodes * self._per_bound)
        self._log_edges = np.concatenate([[-np.inf], np.log(odds[1:] * odds[:-1]) / 2, [np.inf]])
        medians, spreads = np.array([(prior.up, prior.spread) for prior in parameter.priors]).T
        self._medians, self._spreads = medians / unit, np.maximum(spreads, 1e-9)
        self.powers = {
            f.name: f.power * parameter.uses(f) for f in parameter.factors if parameter.uses(f).any()
        }
        alike = [np.allclose(x, x[0], 1e-9, 0) for x in (self._medians, self._spreads, *self.powers.values())]
        if all(alike):  # then one row serves all genes
            self._medians, self._spreads = self._medians[:1], self._spreads[:1]
            self.powers = {name: power[:1] for name, power in self.powers.items()}

    def _log_medians(self, values: Values) -> np.ndarray:
        return np.log(self._medians) + sum(
            x * np.log(values.get(name, 1.0)) for name, x in self.powers.items()
        )

    def masses(self, values: Values) -> np.ndarray:
        """(genes or 1, nodes), and never quite zero. A column of values of a shared parameter adds an axis."""
        z = (self._log_edges - self._log_medians(values)[..., None]) / self._spreads[:, None]
        return np.diff(ndtr(z)) + 1e-15

    def draw(self, index: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
        """From the prior, within the edges of these nodes, which are (draws, genes)."""
        centre = self._log_medians(values)
        low, high = ((self._log_edges[i] - centre) / self._spreads for i in (index, index + 1))
        odds = np.exp(centre + self._spreads * _between(low, high, rng))
        return self._unit * odds / (1 + odds * self._per_bound)
