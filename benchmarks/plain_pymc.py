"""The baseline: each motif as a competent user would write it in PyMC, with tfgp's default priors.

The data are complete arrays of replicates × genes × times, and every system starts at rest.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt


class Arrays(NamedTuple):
    times: np.ndarray  # since the first sample
    value: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, data: Any, last: str | None = None) -> "Arrays":
        """From a `TimeCourse`, with the genes in alphabetical order but for `last`."""
        table = data.to_frame()
        table = table.assign(sd=table.get("sd", 0.0), last=table["gene"] == last)
        table = table.sort_values(["replicate", "last", "gene", "time"])
        times = np.unique(table["time"])
        shape = (-1, table["gene"].nunique(), len(times))
        return cls(times - times[0], *(table[name].to_numpy().reshape(shape) for name in ("value", "sd")))

    @property
    def span(self) -> float:
        return self.times[-1]

    @property
    def scale(self) -> np.ndarray:
        return self.value.std(axis=(0, 2), ddof=1)

    def level(self, guess: np.ndarray) -> np.ndarray:
        return np.maximum(guess, self.value.mean(axis=(0, 2)) / 10)


def linear(data: Arrays) -> pm.Model:
    """The closed form, with f integrated out. Each replicate has its own f, so there is one block for each."""
    t, (replicates, genes, times) = data.times, data.value.shape
    with pm.Model() as model:
        length, decay = _lengthscale(data), _rate("decay", data, genes)
        level = pm.LogNormal("level", np.log(data.level(data.value[:, :, 0].mean(axis=0))), 1)
        sensitivity = _signed_gain(data.scale) * (decay + 1 / data.span)

        # cov(x_j(t), f(u)) at unit sensitivity, by gene, t and u. erfcx keeps it from overflowing.
        rate, lag, u = decay[:, None, None], (t[:, None] - t) / length, t / length
        nu = rate * length / 2
        cross = pt.exp(-(lag**2)) * pt.erfcx(nu - lag) - pt.exp(-rate * t[:, None] - u**2) * pt.erfcx(nu + u)
        cross *= np.sqrt(np.pi) * length / 2
        at_start, fading = cross[:, :, 0], pt.exp(-decay[:, None] * t)
        half = (cross[:, :, None, :] - at_start[:, :, None, None] * fading) / (
            rate[..., None] + decay[:, None]
        )
        half = half.reshape((genes * times, genes * times))
        given_zero_start = half + half.T - pt.outer(at_start.ravel(), at_start.ravel())
        gains = pt.repeat(sensitivity, times)

        variance = _variance(data).reshape((replicates, genes * times, 1))
        covariance = pt.outer(gains, gains) * given_zero_start + variance * np.eye(genes * times)
        pm.MvNormal("value", pt.repeat(level, times), covariance, observed=data.value.reshape(replicates, -1))
    return model


def saturating(data: Arrays, represses: bool) -> pm.Model:
    """Michaelis-Menten or repression, with one f for all replicates and f(0) = 0."""
    grid, sampled = _grid(data)
    genes = len(data.scale)
    with pm.Model() as model:
        length, decay = _lengthscale(data), _rate("decay", data, genes)
        level = pm.LogNormal("level", np.log(data.level(data.value.min(axis=(0, 2))) / 2), 1)
        sensitivity = pm.LogNormal("gain", np.log(4 * data.scale), 1) * (decay + 1 / data.span)
        michaelis = pm.LogNormal("michaelis", 0, np.log(10) / 1.96, shape=genes)[:, None]
        f = _curve(grid, pm.LogNormal("amplitude", np.log(1.25), 0.4), length)
        activity = pt.exp(f - f[0] * pt.exp(-((grid / length) ** 2)))
        response = (1 if represses else activity) / (michaelis + activity)
        mean = level[:, None] + sensitivity[:, None] * _solve(response, decay, grid, sampled)
        pm.Normal("value", mean, pt.sqrt(_variance(data)), observed=data.value)
    return model


def cascade(data: Arrays) -> pm.Model:
    """The TF is the last gene. Its curve is sampled, since the closed form is singular where two rates meet."""
    grid, sampled = _grid(data)
    targets = len(data.scale) - 1
    with pm.Model() as model:
        length, decay = _lengthscale(data), _rate("decay", data, targets)
        protein_decay = _rate("protein_decay", data, 1)
        level = pm.LogNormal("level", np.log(data.level(data.value[:, :, 0].mean(axis=0))[:-1]), 1)
        gain = _signed_gain(data.scale[:-1] / data.scale[-1])
        sensitivity = gain * (decay + 1 / data.span) * (protein_decay + 1 / data.span)
        amplitude = pm.LogNormal("amplitude", np.log(np.mean(data.value[:, -1] ** 2)) / 2, 0.5)
        mrna = _curve(grid, amplitude, length)[None]
        protein = _solve(mrna, protein_decay, grid, np.arange(len(grid)))
        mean = level[:, None] + sensitivity[:, None] * _solve(protein, decay, grid, sampled)
        pm.Normal(
            "value", pt.concatenate([mean, mrna[:, sampled]]), pt.sqrt(_variance(data)), observed=data.value
        )
    return model


def _lengthscale(data: Arrays) -> pt.TensorVariable:
    gap = np.median(np.diff(data.times))
    excess = pm.LogNormal("lengthscale_excess", np.log(0.75 * np.sqrt(gap * data.span) - gap / 2), 0.55)
    return pm.Deterministic("lengthscale", gap / 2 + excess)


def _rate(name: str, data: Arrays, count: int) -> pt.TensorVariable:
    return pm.LogNormal(name, np.log(5 / data.span), 1, shape=count)


def _signed_gain(scale: np.ndarray) -> pt.TensorVariable:
    return 0.35 * scale * pt.sinh(pm.Normal("gain", 2, 1.7, shape=len(scale)))


def _variance(data: Arrays) -> pt.TensorVariable:
    ratio = pm.LogNormal("shared_noise", 0, 0.9) * pm.LogNormal("own_noise", 0, 0.5, shape=len(data.scale))
    noise = (0.15 if data.sd.all() else 0.3) * data.scale * ratio
    return data.sd**2 + noise[:, None] ** 2


def _grid(data: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """About 60 equal steps, and where the sampling times are among them."""
    gap = np.diff(data.times).min()
    step = gap / round(60 * gap / data.span)
    sampled = np.rint(data.times / step).astype(int)
    return step * np.arange(sampled[-1] + 1), sampled


def _curve(grid: np.ndarray, amplitude: pt.TensorVariable, length: pt.TensorVariable) -> pt.TensorVariable:
    covariance = amplitude**2 * pm.gp.cov.ExpQuad(1, ls=length / np.sqrt(2))
    return pm.gp.HSGP(m=[40], c=4.0, cov_func=covariance).prior("f", X=grid[:, None])


def _solve(
    inputs: pt.TensorVariable, decay: pt.TensorVariable, grid: np.ndarray, at: np.ndarray
) -> pt.TensorVariable:
    """dx/dt = input - decay·x from rest, at `grid[at]`, by the trapezoid rule."""
    lag = grid[at, None] - grid
    weights = grid[1] * ((lag > 0) + 0.5 * (lag == 0))
    kernel = weights * pt.exp(-decay[:, None, None] * np.maximum(lag, 0))
    first = inputs[:, :1]
    return first / decay[:, None] + (kernel * (inputs - first)[:, None, :]).sum(axis=-1)
