"""What the targets would do under another activity."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from tfgp.data import read_measured
from tfgp.data.timecourse import ONLY_CONDITION
from tfgp.errors import InputError
from tfgp.models.evidence import with_tfs
from tfgp.ops.base import Tensor
from tfgp.ops.grid import Grid
from tfgp.results.curves import Curves, Draw, as_level, band_table, distinct_times
from tfgp.wording import listed

_PANELS = 400


def predict(curves: Curves, activity: Any, times: Any) -> pd.DataFrame:
    """The band covers the kinetics and a new departure of each gene. The system starts as the fitted one did."""
    design, layer, shown = curves.spec.design, curves.spec.design.mrna, curves.spec.motif.activity
    if shown not in (None, pt.exp):
        raise InputError(
            "`predict` needs f itself or exp(f) as the activity; yours is another function of f."
        )
    times = curves.times() if times is None else distinct_times(times)
    elapsed = design.timeline.since_start(times)
    last = max(design.span, elapsed.max())
    inputs, corners = _inputs(activity, design.tfs, design.data.time_unit, design.timeline.period)
    edges = np.concatenate(
        [
            np.linspace(0, last, _PANELS),
            [1e-6 * last],
            curves.grid.split(4).edges,
            design.timeline.since_start(corners),
        ]
    )
    edges = np.unique((edges[edges <= last] / last).round(9)) * last
    grid = Grid(edges, order=1)
    regulator = np.stack([function(design.start + edges) for function in inputs.values()], axis=-1)
    if not np.isfinite(regulator).all() or (shown and (regulator <= 0).any()):
        raise InputError(
            f"`activity` must be finite{' and positive' if shown else ''} from the start to the last time."
        )

    some, targets = curves.affordable(times), len(design.targets)
    latent = np.log(regulator) if shown else regulator
    if not design.timeline.period:
        # The targets start from the fitted state of rest, also if the new activity is on from the first moment.
        rest = curves.evaluate(lambda d: [d.regulator[:, 0, design.timeline.reference_curve]])[0]
        latent[:, 0] = np.median(rest, axis=0)[:, None]
    # Beyond the experiment, a gene's own input stays as it was at the end.
    shapes = (
        None
        if some.shapes is None
        else curves.grid.interpolation(np.minimum(edges, design.span)) @ some.shapes
    )

    def build(d: Draw, *effects: Tensor) -> list[Tensor]:
        level = d.species.baseline(layer, elapsed)[:, :, None] + np.zeros(len(inputs))
        level = level[:targets].inc(d.species.mrna(d.latent, elapsed))
        if shapes is not None:  # without the last two effects, the transient and the shift of baseline
            level += d.species.departures(layer, shapes, elapsed)[:, :, :-2] @ effects[0]
        return [as_level(layer, level)[:targets]]

    size = [] if shapes is None else [(len(some), len(layer.rows), shapes.shape[1] - 1, len(inputs))]
    effects = map(np.random.default_rng(0).standard_normal, size)
    (draws,) = replace(some, grid=grid, latent=latent[None]).evaluate(build, *effects)
    conditions = pd.DataFrame({"condition": list(inputs)})
    return band_table(draws.swapaxes(2, 3), None, "gene", design.targets, conditions, times)


def _inputs(
    activity: Any, tfs: list[str], time_unit: str | None, period: float | None
) -> tuple[dict[str, Callable], np.ndarray]:
    """By condition, a function from times to (TFs, times); and the times at which it has corners."""
    if callable(activity):

        def sampled(times: np.ndarray) -> np.ndarray:
            values = np.array([activity(time) for time in times], float).reshape(len(times), -1)
            if values.shape[1] != len(tfs):
                raise InputError(f"`activity` must give one number for each of {listed(tfs)}.")
            return values.T

        return {ONLY_CONDITION: sampled}, np.empty(0)
    if isinstance(activity, pd.DataFrame) and "median" in activity:
        activity = activity.drop(columns=["lower", "upper"], errors="ignore").rename(
            columns={"median": "value"}
        )
    table = read_measured(activity, time_unit)
    table = with_tfs(table, tfs, "activity").assign(condition=table.get("condition", ONLY_CONDITION))

    def line(own: pd.DataFrame) -> Callable:
        if missing := [tf for tf in tfs if tf not in set(own["tf"])]:
            raise InputError(f"`activity` has no values for {listed(missing)}.")
        series = [own[own["tf"] == tf].groupby("time")["value"].mean() for tf in tfs]
        return lambda times: np.array([np.interp(times, x.index, x, period=period) for x in series])

    return {str(name): line(own) for name, own in table.groupby("condition", sort=False)}, table[
        "time"
    ].to_numpy()
