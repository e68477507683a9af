"""The ODEs of the targets, and of a cascade's protein."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

from tfgp.errors import InputError
from tfgp.simulation.motifs import Motif
from tfgp.simulation.shapes import Curve


@dataclass(frozen=True)
class System:
    motif: Motif
    response: Curve | None
    params: dict[str, Any]
    initial: str
    start: float
    span: float
    own_input: Curve | None = None

    def activity(self, curve: Curve, times: np.ndarray) -> np.ndarray:
        regulator = self._regulator(curve, times.max())
        return self.motif.shown(np.array([regulator(time) for time in times], float))

    def transcription(self, curve: Curve, end: float) -> Curve:
        """Each gene's rate as a function of time, before its delay."""
        basal = self.params["basal"].to_numpy()
        sensitivity = self.params["sensitivity"].to_numpy().reshape(len(basal), -1)
        michaelis = np.asarray(self.params.get("michaelis", 1.0)).reshape(-1, 1)
        regulator = self._regulator(curve, end)

        def rate(time: float) -> np.ndarray:
            f = np.asarray(regulator(time), float)
            g = np.asarray(self.response(f) if self.response else self.motif.response(f, michaelis))
            driven = basal + (sensitivity * (g.reshape(-1, 1) if f.ndim == 0 else g)).sum(axis=1)
            return driven if self.own_input is None else driven + self.own_input(time)

        return rate

    def expression(self, curve: Curve, times: np.ndarray) -> pd.DataFrame:
        """Genes × times."""
        basal, decay = self.params["basal"].to_numpy(), self.params["decay"].to_numpy()
        transcription = self.transcription(curve, times[-1])
        first = (transcription(self.start) if self.initial == "steady" else basal) / decay
        first = first + np.asarray(self.params.get("transient", 0.0))
        solution = self._integrate(transcription, decay, first, times[-1])
        if "delay" in self.params:
            levels = [solution(times - delay)[gene] for gene, delay in enumerate(self.params["delay"])]
        else:
            levels = solution(times)
        table = pd.DataFrame(levels, self.params["basal"].index)
        if "mrna_level" in self.params:
            mrna = [curve(time) + self.params["mrna_level"] for time in np.maximum(times, self.start)]
            return pd.concat([pd.DataFrame([mrna], ["TF"], dtype=float), table])
        return table

    def _regulator(self, curve: Curve, end: float) -> Curve:
        """What the targets respond to: the curve itself, or in a cascade the protein made from it."""
        if "protein_decay" not in self.params:
            return curve
        decay = self.params["protein_decay"]
        first = 0.0 if self.initial == "basal" else curve(self.start) / decay
        protein = self._integrate(curve, decay, np.array([first], float), end)
        return lambda time: protein(time)[0]

    def _integrate(self, production: Curve, decay: Any, first: np.ndarray, end: float) -> Curve:
        """The solution of dx/dt = production(t) - decay x, which is `first` up to the start."""
        solved = solve_ivp(
            lambda time, x: production(time) - decay * x,
            (self.start, max(end, self.start + self.span)),
            first,
            method="LSODA",
            lband=0,  # the Jacobian is diagonal, which keeps thousands of genes cheap
            uband=0,
            rtol=1e-10,
            atol=1e-12 * np.where(first == 0, 1, np.abs(first)),
            max_step=self.span / 100,  # a system at rest would otherwise step over a short pulse
            dense_output=True,
        )
        if not solved.success or not np.isfinite(solved.y).all():
            raise InputError("The ODEs could not be integrated. Check that the activity is always finite.")
        return lambda time: solved.sol(np.maximum(time, self.start))
