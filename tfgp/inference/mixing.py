"""The diagnostics that both the sampler and the checks judge chains by."""

import numpy as np


@np.errstate(all="ignore")
def ess_and_rhat(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of (chains, draws, entries). One that cannot be calculated counts as the worst."""
    from arviz_stats.base import array_stats  # slow to import, and maximum likelihood never needs it

    ess = np.nan_to_num(array_stats.ess(chains, chain_axis=0, draw_axis=1), nan=1.0)
    if len(chains) == 1:
        chains = chains[0, : chains.shape[1] // 2 * 2].reshape(2, -1, chains.shape[2])
    return ess, np.nan_to_num(array_stats.rhat(chains, chain_axis=0, draw_axis=1), nan=np.inf, posinf=np.inf)
