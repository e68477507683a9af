"""Draws of the activity and of expression at any times, from draws of the parameters and of the curve's nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from tfgp.errors import InputError
from tfgp.models.layer import Layer
from tfgp.models.observations import Observations, kept_positive, mixed_model
from tfgp.models.species import Species
from tfgp.models.specification import Specification
from tfgp.ops.base import Tensor
from tfgp.ops.graphs import double_precision, for_draws
from tfgp.ops.grid import Grid

_DEFAULT_POINTS = 97
_MOST_NUMBERS = 20_000_000  # in one array of draws


def evenly_thinned(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(most, count)).astype(int)


def distinct_times(times: Any) -> np.ndarray:
    try:
        wanted = np.unique(np.asarray(times, dtype=float))
    except (TypeError, ValueError):
        wanted = np.array([np.nan])
    if not (len(wanted) and np.isfinite(wanted).all()):
        raise InputError(f"`times` must be numbers in the data's time unit, not {times!r}.")
    return wanted


class Draw(NamedTuple):
    """One draw, as symbols."""

    species: Species
    latent: Tensor
    regulator: Tensor


@dataclass(frozen=True, eq=False)
class Curves:
    spec: Specification
    grid: Grid
    values: Mapping[str, np.ndarray]  # (draws, entries) of each parameter
    latent: np.ndarray  # (draws, TFs, nodes, curves)
    shapes: np.ndarray | None  # (nodes, shapes) of a gene's departure; None in the paper's model
    mode: "Curves | None" = None  # a point estimate's most probable curve

    def __len__(self) -> int:
        return len(self.latent)

    def thinned(self, most: int) -> Self:
        """At most so many draws, evenly spaced."""
        kept = evenly_thinned(len(self), most)
        return replace(
            self, values={name: x[kept] for name, x in self.values.items()}, latent=self.latent[kept]
        )

    @property
    def range(self) -> tuple[float, float]:
        design = self.spec.design
        return min(design.times[0], design.start), max(design.times[-1], design.start + design.span)

    def dense_times(self, first: float, last: float, points: int) -> np.ndarray:
        """Evenly spaced on the clock that the curve runs on."""
        if self.spec.spline is None or self.spec.settings.period:
            return np.linspace(first, last, points)
        clock, start = self.spec.spline.clock, self.spec.design.start
        low, high = clock(np.maximum(np.array([first, last]) - start, 0))
        readings = np.linspace(low, high, points)
        return np.unique(np.clip([first, start, *(start + clock.elapsed(readings))[1:-1], last], first, last))

    def times(self, times: Any = None) -> np.ndarray:
        """The user's times, sorted and distinct; by default a fine grid that includes the sampling times."""
        design, (first, last) = self.spec.design, self.range
        if times is None:
            grid = self.dense_times(first, last, _DEFAULT_POINTS)
            apart = np.abs(grid[:, None] - design.times).min(axis=1) > 1e-5 * design.span
            return np.union1d(grid[apart], design.times)
        wanted = distinct_times(times)
        slack = np.inf if design.timeline.period else 1e-9 * design.span
        if not (first - slack < wanted[0] and wanted[-1] < last + slack):
            raise InputError(
                f"The fit describes times from {first:g} to {last:g}, and the data say nothing beyond them. "
                "Ask for `times` in that range."
            )
        return wanted

    def elapsed(self, times: np.ndarray) -> np.ndarray:
        return np.minimum(self.spec.design.timeline.since_start(times), self.spec.design.span)

    @double_precision()
    def evaluate(self, build: Callable[..., Sequence[Tensor]], *more: np.ndarray) -> list[np.ndarray]:
        """For each draw, the graphs that `build` makes of a `Draw` and of one row of each of `more`."""
        values, latent = {name: pt.dvector(name) for name in self.values}, pt.dtensor3()
        others = [pt.tensor(dtype="float64", shape=(None,) * (x.ndim - 1)) for x in more]
        species = Species(self.spec, values, self.grid)
        outputs = build(Draw(species, latent, self.spec.motif.regulator(latent, species)), *others)
        inputs = [*values.values(), latent, *others]
        return for_draws(outputs, dict(zip(inputs, [*self.values.values(), self.latent, *more], strict=True)))

    def activity(self, times: np.ndarray) -> np.ndarray:
        """(draws, TFs, curves, times)"""
        return self.evaluate(lambda d: [d.species.activity(d.regulator, self.elapsed(times))])[0].swapaxes(
            2, 3
        )

    def affordable(self, times: np.ndarray) -> Self:
        """Few enough draws to hold every gene at these times; at most a thousand."""
        size = len(self.spec.design.genes) * self.latent.shape[3] * len(times)
        return self.thinned(np.clip(_MOST_NUMBERS // size, 200, 1000))

    def expression(self, times: np.ndarray) -> np.ndarray:
        """(draws, genes, curves, times), with each gene's departure and baselines but no technical offsets."""
        some, layer, elapsed = self.affordable(times), self.spec.design.mrna, self.elapsed(times)

        def build(d: Draw, *effects: Tensor) -> list[Tensor]:
            level = d.species.baseline(layer, elapsed)[:, :, None] + d.species.driven(layer, *d[1:], elapsed)
            level = level + sum(some.departure(d, layer, elapsed, own) for own in effects)
            offset = d.species.own_offsets(elapsed) if layer.offsets.nuisances.start else 0.0
            return [as_level(layer, level, offset)]

        return some.evaluate(build, *some.departure_effects(layer))[0].swapaxes(2, 3)

    def departure(self, d: Draw, layer: Layer, elapsed: np.ndarray, effects: Tensor) -> Tensor:
        """(rows, times, curves), from standardised effects of (rows, curves, shapes + 1)."""
        assert self.shapes is not None
        scaled = effects * d.species.departure_scales(layer, self.shapes)
        return d.species.departures(layer, self.shapes, elapsed) @ scaled.swapaxes(1, 2)

    def departure_effects(self, layer: Layer) -> list[np.ndarray]:
        """A posterior draw of the effects that the model integrates out, if it has any.

        By Matheron's rule it is a prior draw, plus the posterior mean given what that draw leaves of the data.
        A lone curve gets the mean itself.
        """
        if self.shapes is None or not layer.assay.of_genes:
            return []
        rng, several = np.random.default_rng(0), len(self) > 1
        shape = len(self), len(layer.rows), self.latent.shape[3], self.shapes.shape[1] + 1
        effects, errors = (
            rng.standard_normal(size) * several for size in (shape, (len(self), len(layer.value)))
        )

        def build(d: Draw, effects: Tensor, errors: Tensor) -> list[Tensor]:
            own = Observations(layer, d.species, self.shapes)
            imagined = self.departure(d, layer, layer.elapsed, effects).ravel()[layer.cell]
            level = own.level(*d[1:]) + imagined + errors * pt.sqrt(own.variance)
            return [mixed_model([own], [level]).local_mean]

        curve, row = np.unique([layer.curve, layer.row], axis=1)
        effects[:, row, curve] += self.evaluate(build, effects, errors)[0]
        return [effects]

    def moments(self, layer: Layer, effects: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
        """Each observation's mean, variance and noise parameter. Departures count only if their `effects` are given."""

        def build(d: Draw, *effects: Tensor) -> list[Tensor]:
            own = Observations(layer, d.species, self.shapes)
            departure = sum(self.departure(d, layer, layer.elapsed, x).ravel()[layer.cell] for x in effects)
            return [*own.moments(own.level(*d[1:]) + departure), own.noise]

        return self.evaluate(build, *effects)


def as_level(layer: Layer, level: Tensor, offset: Tensor = 0.0) -> Tensor:
    """The ODEs' solution, (rows, times, curves), as it is shown: counts and normalised values stay above zero."""
    if layer.kind == "gaussian":
        return level + offset
    return kept_positive(level, layer.softness[:, None, None]) * pt.exp(offset)


def band_table(
    draws: np.ndarray,
    middle: np.ndarray | None,
    name: str,
    labels: list[str],
    curves: pd.DataFrame,
    times: np.ndarray,
) -> pd.DataFrame:
    """Draws of (labels, curves, times) as a long table with the median and the central 95%."""
    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    index = (
        pd.DataFrame({name: labels})
        .merge(curves, how="cross")
        .merge(pd.Series(times, name="time"), how="cross")
    )
    median = median if middle is None else middle[0]
    return index.assign(median=median.ravel(), lower=lower.ravel(), upper=upper.ravel())
