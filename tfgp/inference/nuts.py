"""NUTS by nutpie, in whitened coordinates."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import nutpie
from joblib import cpu_count
from nutpie.compiled_pyfunc import from_pyfunc

from tfgp.inference.draws import Draws
from tfgp.inference.hessians import learnt_whitening
from tfgp.inference.mixing import ess_and_rhat
from tfgp.inference.mode import ROUGH_TOLERANCE, find_mode
from tfgp.inference.target import Density, Target
from tfgp.ops import native
from tfgp.ops.whitening import Whitening
from tfgp.progress import bar

_STATS = {name: name for name in ("diverging", "energy", "n_steps", "step_size")}
_STATS |= {"depth": "tree_depth", "maxdepth_reached": "reached_max_treedepth", "logp": "lp"}
# The mode's Hessian is a rough guide, and short runs find a better one. Divergences do no harm in them.
_PILOT = {"chains": 2, "tune": 30, "draws": 130, "target_accept": 0.8, "maxdepth": 6}
_PILOT_RUNS = 2
_ACCEPTANCE, _CAREFUL_ACCEPTANCE, _TOLERATED_DIVERGENCES = 0.9, 0.98, 0.0005
_MOST_THINNING = 20
_MOST_WORK = 2.2e8  # of one run, in gradients × dimensions: a few minutes' worth


def fit(
    target: Target,
    rng: np.random.Generator,
    show: bool | None,
    draws: int | None = None,
    tune: int = 200,
    chains: int = 4,
    cores: int | None = None,
    target_accept: float | None = None,
    starts: int | None = None,
) -> Draws:
    """A run that falls short is repeated, unless the user chose its `target_accept` or its length."""
    size, count = len(target.position_genes), draws or 1000
    if size == 0:
        return Draws(
            np.empty((chains * count, 0)), None, chains, {"diverging": np.zeros(chains * count, bool)}
        )
    whitening = find_mode(target, True, starts, rng, show, tolerance=ROUGH_TOLERANCE).whitening()
    sample = partial(_sample, target, rng, show, cores=cores or cpu_count())
    for _ in range(_PILOT_RUNS):
        whitening = _improved(target, whitening, sample(whitening, "Exploring", **_PILOT)[0])
    sample = partial(sample, chains=chains, tune=tune)
    acceptance, thinning = target_accept or _ACCEPTANCE, 1
    positions, stats = sample(whitening, "Sampling", draws=count, target_accept=acceptance)
    most = min(_MOST_THINNING, _MOST_WORK / (stats["n_steps"].sum() * size))  # in runs like the first
    while True:
        wanted = 1 if draws else thinning * _shortfall(positions[:, ::thinning])
        longer = int(min(np.ceil(wanted), most))
        diverged = stats["diverging"].mean() > _TOLERATED_DIVERGENCES and not target_accept and most > 2
        if longer < 1.5 * thinning and not (diverged and acceptance < _CAREFUL_ACCEPTANCE):
            break
        whitening, thinning = _improved(target, whitening, positions), max(longer, thinning)
        acceptance = _CAREFUL_ACCEPTANCE if diverged else acceptance
        positions, stats = sample(
            whitening, "Sampling again", draws=count * thinning, target_accept=acceptance
        )
    facts = {"thinning": thinning, "divergences_before_thinning": int(stats["diverging"].sum())}
    stats = {name: x[:, ::thinning].ravel() for name, x in stats.items()}
    return Draws(*target.split(np.concatenate(positions[:, ::thinning])), chains, stats, facts)


def _shortfall(positions: np.ndarray) -> float:
    """How many times as long the chains should be; at most 1 if they have converged."""
    ess, rhat = ess_and_rhat(positions)
    # The worst of many R-hats is below 1.01 only well beyond 400 effective draws.
    return 1.0 if ess.min() > 450 and rhat.max() < 1.009 else max(2.0, 1000 / ess.min())


def _improved(target: Target, whitening: Whitening, positions: np.ndarray) -> Whitening:
    flat = np.concatenate(positions)
    flat = flat[:: 1 + len(flat) // 2001]
    return learnt_whitening(
        whitening, flat, np.array([target.density(x)[1] for x in flat]), target.position_genes
    )


def _sample(
    target: Target,
    rng: np.random.Generator,
    show: bool | None,
    whitening: Whitening,
    label: str,
    **settings: Any,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Positions and statistics, by chain and draw."""
    chains, draws = settings["chains"], settings["draws"]
    with bar(label, total=chains * (settings["tune"] + draws), show=show) as progress:
        trace = nutpie.sample(
            **_for_nutpie(target.whitened(whitening), len(whitening.centre), settings),
            seed=int(rng.integers(1, 2**31)),
            save_warmup=False,
            progress_bar=False,
            progress_callback=lambda state: progress.update(
                sum(c.finished_draws for c in state) - progress.n
            ),
        )
    if trace.posterior["y"].shape[:2] != (chains, draws) or np.isnan(trace.posterior["y"]).any():
        raise KeyboardInterrupt  # nutpie swallows it, and returns the chains as far as they came
    stats = {name: trace.sample_stats[theirs].to_numpy() for theirs, name in _STATS.items()}
    return np.array([whitening.position(chain) for chain in trace.posterior["y"].to_numpy()]), stats


def _for_nutpie(density: Density, size: int, settings: dict[str, Any]) -> dict[str, Any]:
    def start(seed: int) -> np.ndarray:
        # nutpie's first scales are one over the gradient, so no coordinate should start near its mode.
        return np.random.default_rng(seed).choice([-1.0, 1.0], size)

    if isinstance(density, native.BoundDensity) and (model := density.for_nutpie(size, start)):
        return settings | {"compiled_model": model}
    record: Callable = lambda *_: lambda y: {"y": y.copy()}  # noqa: E731
    model = from_pyfunc(
        size, lambda: density, record, [np.dtype(float)], [(size,)], ["y"], make_initial_point_fn=start
    )
    return settings | {"compiled_model": model, "cores": 1}  # a PyTensor function serves one thread at a time
