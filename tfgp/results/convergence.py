"""How well the chains have mixed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr


class Convergence(NamedTuple):
    """Over the parameters, but for the offsets and sample errors, and the activity at the sampling times."""

    divergences: int
    draws: int
    rhat: float
    ess: float
    slowest: str

    @property
    def failed(self) -> bool:
        return self.divergences > 0.005 * self.draws or self.rhat > 1.03 or self.ess < 100

    @property
    def mixed(self) -> bool:
        return self.rhat <= 1.01 and self.ess >= 400

    @property
    def lengthening(self) -> float:
        """By what factor to go on. The worst of many R-hats is below 1.01 only well beyond 400 effective draws."""
        return float(np.clip(600 / self.ess, 1.35, 2))

    @property
    def marginal(self) -> bool:
        return self.divergences > 0 or not self.mixed


def convergence(idata: xr.DataTree, entries: Mapping[str, list[str]]) -> Convergence:
    """`entries` names those of each variable that counts."""
    posterior = idata["posterior"]
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    names = np.concatenate(list(entries.values()))
    chains = np.concatenate([posterior[name].to_numpy().reshape(*shape, -1) for name in entries], axis=2)
    size = np.abs(chains).max(axis=(0, 1))
    # The activity's pinned start is zero only to rounding.
    size[names == "the activity"] = size[names == "the activity"].max() * 100
    moves = np.ptp(chains, axis=(0, 1)) > 1e-12 * size
    divergences, total = int(idata["sample_stats"]["diverging"].sum()), shape[0] * shape[1]
    if not moves.any():
        return Convergence(divergences, total, np.inf, 1.0, "every parameter")
    ess, rhat = _ess_and_rhat(chains[:, :, moves])
    return Convergence(
        divergences, total, float(rhat.max()), float(ess.min()), str(names[moves][ess.argmin()])
    )


@np.errstate(all="ignore")
def _ess_and_rhat(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of (chains, draws, entries). One that cannot be calculated counts as the worst."""
    from arviz_stats.base import array_stats  # slow to import, and maximum likelihood never needs it

    ess = np.nan_to_num(array_stats.ess(chains, chain_axis=0, draw_axis=1), nan=1.0)
    if len(chains) == 1:
        chains = chains[0, : chains.shape[1] // 2 * 2].reshape(2, -1, chains.shape[2])
    return ess, np.nan_to_num(array_stats.rhat(chains, chain_axis=0, draw_axis=1), nan=np.inf, posinf=np.inf)
