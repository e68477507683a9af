"""Experiments that break the model's assumptions in the ways that real ones do."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tfgp.data.timecourse import ONLY_CONDITION
from tfgp.simulation.experiment import Simulation, simulate
from tfgp.simulation.motifs import MOTIFS
from tfgp.simulation.shapes import Curve

_BUMPS = 3


def realistic(
    activity: Curve | Mapping[str, Curve],
    times: ArrayLike,
    *,
    motif: str = "linear",
    genes: int = 10,
    replicates: int = 2,
    noise: float = 0.15,
    values: str = "counts",
    delays: tuple[float, float] = (0, 0),
    half_lives: tuple[float, float] | None = None,
    departure: float = 0.2,
    wrong: float = 0.2,
    saturation: float = 0.3,
    sample_error: float = 0.05,
    seed: int | None = None,
    **options: Any,
) -> Simulation:
    """As `simulate`, with the troubles of real data. `params["wrong"]` says which genes are no targets.

    Args:
        delays, half_lives: the range of each among the genes. By default half-lives are from half the first gap
            between samples to half the experiment.
        departure: the size of the bumps in each gene's transcription, relative to what the TF adds to it.
        wrong: the share of genes that ignore the TF. They have bumps as large as a response, and half of them
            have the same ones, as if they followed another TF.
        saturation: in the linear motifs, up to this share of a gene's response at f = 2 is lost.
        sample_error: the SD of a log-normal factor that all genes share in one sample.
    """
    rng, grid = np.random.default_rng(seed), np.unique(np.append(times, 0.0))
    grid = grid[grid >= 0]

    def between(low: float, high: float) -> np.ndarray:
        return np.exp(rng.uniform(np.log(low), np.log(high), genes))

    is_wrong = np.arange(genes) >= genes - round(wrong * genes)
    decay = np.log(2) / between(*(half_lives or (grid[1] / 2, grid[-1] / 2)))
    basal = decay * (between(0.5, 1.5) if values == "gaussian" else between(30, 1000))
    strength = basal * between(0.7, 4)
    protein_decay = np.log(2) / np.median(np.diff(grid))
    params: dict[str, Any] = {"decay": decay, "delay": rng.uniform(*delays, genes)}
    params["sensitivity"] = (
        strength * MOTIFS[motif].gain * ~is_wrong * (protein_decay if motif == "cascade" else 1)
    )
    # A wrong target rests at the level that it would have as a target.
    at_rest = MOTIFS[motif].gain * MOTIFS[motif].response(np.array(0.0), np.array(2.0))
    params["basal"] = basal + is_wrong * strength * at_rest
    if motif == "cascade":
        params |= {"protein_decay": protein_decay, "mrna_level": 0.5}
    if motif == "linear":
        lost = rng.uniform(0, saturation, genes)
        options["response"] = lambda f: f / (1 + np.abs(f) / 2 * lost / (1 - lost))

    def own_input() -> Curve:
        # Bumps are placed by the rank of the sampling times, so they are fast where the design is dense.
        centres, widths = rng.uniform(0, 1.1, (genes, _BUMPS)), rng.uniform(0.1, 0.4, (genes, _BUMPS))
        heights = rng.standard_normal((genes, _BUMPS))
        for array in (centres, widths, heights):
            array[np.flatnonzero(is_wrong)[::2]] = array[-1]
        heights = np.where(is_wrong[:, None], np.abs(heights), departure * heights) * strength[:, None]

        def bumps(time: float) -> np.ndarray:
            position = np.interp(time, grid, np.linspace(0, 1, len(grid)))
            return np.sum(heights * np.exp(-(((position - centres) / widths) ** 2)), axis=1) * -np.expm1(
                -10 * position
            )

        return bumps

    inputs = {name: own_input() for name in (activity if isinstance(activity, Mapping) else [ONLY_CONDITION])}
    options |= {
        "params": params | options.get("params", {}),
        "own_input": inputs,
        "sample_error": sample_error,
    }
    options |= {"motif": motif, "genes": genes, "replicates": replicates, "noise": noise, "values": values}
    simulation = simulate(activity, times, seed=int(rng.integers(2**31)), **options)
    simulation.params["wrong"] = pd.Series(is_wrong, simulation.params["decay"].index)
    return simulation
