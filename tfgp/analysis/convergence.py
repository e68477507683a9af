"""How well the chains have mixed."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfgp.analysis.summary import flat_draws, reported_values

if TYPE_CHECKING:
    from tfgp.fit import Fit


class Convergence(NamedTuple):
    """Over the parameters, but for the offsets, and the activity at the sampling times."""

    divergences: int
    draws: int
    rhat: float
    ess: float
    slowest: str

    @property
    def failed(self) -> bool:
        return self.divergences > 0.005 * self.draws or self.rhat > 1.03 or self.ess < 100

    @property
    def marginal(self) -> bool:
        return self.divergences > 0 or self.rhat > 1.01 or self.ess < 400


def convergence(fit: "Fit") -> Convergence:
    from arviz_stats.base import array_stats  # slow to import, and maximum likelihood never needs it

    entries, activity = fit.model.problem.table.entries, flat_draws(fit, "activity")
    names = np.array([entry.name for entry in entries] + ["the activity"] * activity.shape[1])
    draws = np.hstack([reported_values(fit), activity])
    wanted = (np.ptp(draws, axis=0) > 1e-12 * np.abs(draws[0])) & ~np.char.startswith(names, "offset[")
    chains = draws[:, wanted].reshape(fit.idata["posterior"].sizes["chain"], -1, wanted.sum())
    ess = array_stats.ess(chains, chain_axis=0, draw_axis=1)
    if len(chains) == 1:
        chains = chains[0, : chains.shape[1] // 2 * 2].reshape(2, -1, chains.shape[2])
    rhat = array_stats.rhat(chains, chain_axis=0, draw_axis=1)
    divergences = int(fit.idata["sample_stats"]["diverging"].sum())
    worst = np.nan_to_num(rhat, nan=np.inf).max()
    return Convergence(
        divergences, len(draws), float(worst), float(ess.min()), str(names[wanted][ess.argmin()])
    )
