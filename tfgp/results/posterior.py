"""A fit's draws and what defines its model. Analyses, plots and reports need nothing else.

Besides ArviZ's usual groups, `idata` has `curves`, the latent curve at the nodes of its grid, and for a point
estimate `mode`, the parameters and the curve at their most probable.
"""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tfgp.models.layer import MEASURED
from tfgp.models.parameters import Parameters
from tfgp.models.specification import Specification
from tfgp.ops.grid import Grid
from tfgp.results import importance
from tfgp.results.convergence import Convergence, convergence
from tfgp.results.curves import Curves, band_table


class Posterior:
    def __init__(self, spec: Specification, idata: xr.DataTree) -> None:
        self.spec, self.design, self.idata = spec, spec.design, idata
        self.facts: dict[str, Any] = json.loads(idata.attrs["facts"])
        self.method: str = self.facts["method"]
        self.seed: int = self.facts["seed"]
        self.parameters: Parameters = {n: p for n, p in spec.parameters.items() if n in idata["posterior"]}

    def draws(self, name: str) -> np.ndarray:
        """(draws, entries) of a variable of the posterior."""
        draws = self.idata["posterior"][name].to_numpy()
        return draws.reshape(draws.shape[0] * draws.shape[1], -1)

    def estimates(self, name: str) -> np.ndarray:
        """As `draws`, but a point estimate has one row."""
        return (
            self.idata["mode"][name].to_numpy().reshape(1, -1) if "mode" in self.idata else self.draws(name)
        )

    @cached_property
    def curves(self) -> Curves:
        """Draws of the activity and expression at any times, as arrays."""
        group, mode = self.idata["curves"], None
        grid = Grid(group["edges"].to_numpy(), int(group.attrs["order"]))
        shapes = group["departure_shapes"].to_numpy() if "departure_shapes" in group else None
        if "mode" in self.idata:
            values = {name: self.estimates(name) for name in self.parameters}
            mode = Curves(self.spec, grid, values, self.idata["mode"]["latent"].to_numpy()[None], shapes)
        values = {name: self.draws(name) for name in self.parameters}
        return Curves(self.spec, grid, values, np.concatenate(group["latent"].to_numpy()), shapes, mode)

    @property
    def params(self) -> dict[str, Any]:
        """The estimate, or the posterior medians. `fixed=` accepts it."""
        medians = {name: np.median(self.estimates(name), axis=0) for name in self.parameters}
        return {
            name: pd.Series(medians[name], pd.Index(p.labels, name=p.dim), name=name)
            if p.dim
            else float(medians[name][0])
            for name, p in self.parameters.items()
        }

    @cached_property
    def convergence(self) -> Convergence | None:
        """For a NUTS fit: its divergences, highest R-hat and lowest bulk ESS."""
        if self.method != "nuts":
            return None
        names = {name: p.entry_names for name, p in self.parameters.items() if p.neutral is None}
        return convergence(
            self.idata, names | {"activity": ["the activity"] * self.draws("activity").shape[1]}
        )

    @cached_property
    def pareto_k(self) -> float | None:
        """How heavy the importance weights' tail is, for MAP-Laplace and variational fits. Below 0.7 is usable."""
        return importance.pareto_k(self.idata)

    @property
    def has_positive_activity(self) -> bool:
        """Whether the activity is exp(f), or some other positive function of the latent curve."""
        return self.spec.motif.activity is not None and bool((self.draws("activity") > 0).all())

    def activity(self, times: Any = None) -> pd.DataFrame:
        """The TF's activity with its 95% band.

        Args:
            times: in the data's unit; by default a fine grid over the experiment.

        Returns:
            By tf, condition and time: median, lower and upper. For "ml" the median is the most probable curve.

        Example:
            >>> fit.activity(times=[1, 2, 4])
        """
        return self._band(Curves.activity, "tf", self.design.tfs, times)

    def expression(self, times: Any = None) -> pd.DataFrame:
        """Each gene's level without noise, technical offsets or size factors, with its 95% band.

        `times` and the table are as in `activity`, with gene for tf. `observations` has the data on this scale.
        """
        return self._band(Curves.expression, "gene", self.design.genes, times)

    def _band(self, evaluate: Callable, name: str, labels: list[str], times: Any) -> pd.DataFrame:
        curves, timeline = self.curves, self.design.timeline
        times = curves.times(times)
        middle = None if curves.mode is None else evaluate(curves.mode, times)
        table = band_table(evaluate(curves, times), middle, name, labels, timeline.curves, times)
        if not timeline.start_only:
            return table
        # A condition that was sampled only at the start is there the same as the arms that begin from it.
        arm = timeline.curves["condition"].iloc[timeline.reference_curve]
        start = table[(table["condition"] == arm) & (table["time"] <= timeline.start)]
        return pd.concat([table, start.assign(condition=timeline.start_only[0])], ignore_index=True)

    def observations(self) -> pd.DataFrame:
        """The data on the scale of `expression`: gene, condition, replicate, time, value and sd."""
        layer, params = self.design.mrna, self.params
        offset, gaussian = np.zeros_like(layer.normalised), layer.kind == "gaussian"
        if "offset" in params:
            unwanted, coefficients = (
                layer.offsets.nuisances,
                params["offset"].to_numpy().reshape(len(layer.rows), -1),
            )
            offset += coefficients[:, unwanted] @ layer.offsets.matrix.to_numpy()[:, unwanted].T
        if "sample_error" in params:
            offset += params["sample_error"].to_numpy() * (layer.scale[:, None] if gaussian else 1)
        values = layer.normalised - offset if gaussian else layer.normalised / np.exp(offset)
        return layer.table("gene", values[layer.row, layer.sample], layer.sd)

    def measurements(self) -> pd.DataFrame:
        """What `measured` gave, on the scale of `activity`: tf, condition, replicate, time, value and sd."""
        for layer in self.design.layers:
            if layer.assay == MEASURED:
                baseline, scale = (
                    self.params[f"measured_{name}"].to_numpy()[layer.row] for name in ("baseline", "scale")
                )
                return layer.table("tf", (layer.value - baseline) / scale, layer.sd / scale)
        return pd.DataFrame(columns=["tf", "condition", "replicate", "time", "value", "sd"])
