"""NUTS on the PyMC model's log density, by nutpie."""

from functools import cache, partial
from typing import Any

import numba
import numpy as np
import nutpie
import xarray as xr
from joblib import cpu_count
from nutpie.compile_pymc import CompiledPyMCModel

from tfgp.inference.draws import Draws
from tfgp.inference.mode import ROUGH_TOLERANCE, Mode, find_mode
from tfgp.inference.whitened import Whitened
from tfgp.models.problem import Problem
from tfgp.ops.base import cached_on_disk
from tfgp.ops.native import NativeDensity
from tfgp.progress import bar

_STATS = ("diverging", "energy", "n_steps", "step_size", "depth", "maxdepth_reached")
# Where the curve is sampled, the mode's Hessian is a rough guide, and short runs find a better one. Divergences
# do no harm in them, so their steps are long. Beyond a few hundred dimensions they would need too many draws.
_PILOT = {"chains": 4, "tune": 30, "target_accept": 0.8, "maxdepth": 6}
_PILOT_RUNS, _MOST_PILOTED = 3, 500
_TOLERATED_DIVERGENCES = 0.001  # a small model is quickly sampled again


def fit(
    problem: Problem,
    rng: np.random.Generator,
    show: bool | None,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    target_accept: float | None = None,
    starts: int | None = None,
) -> Draws:
    mode = find_mode(problem, True, starts, rng, show, tolerance=ROUGH_TOLERANCE)
    problem = mode.problem
    if problem.conjugate and len(mode.theta) == 0:
        nothing = {"diverging": np.zeros(chains * draws, dtype=bool)}
        return Draws(problem, np.empty((chains * draws, 0)), None, chains, nothing)

    with bar("Compiling", total=1, show=show) as progress:
        progress.refresh()
        space = Whitened(mode)
    size = len(space.centre)
    sample = partial(_sample, space, rng, show, cores=cores or min(chains, cpu_count()))
    piloted = not problem.conjugate and size <= _MOST_PILOTED
    for _ in range(_PILOT_RUNS * piloted):
        pilot = sample("Exploring", draws=max(80, size // 2), **_PILOT)
        space.learn_from(np.concatenate(pilot.posterior["y"].to_numpy()))
    # Scales from gradients suit a nearly Gaussian posterior, but cramp the directions that were stretched.
    adaptation, usual_tune = ("draw_diag", 200) if piloted else ("diag", 300)
    sample = partial(sample, chains=chains, tune=tune or usual_tune, draws=draws, adaptation=adaptation)
    trace = sample("Sampling", target_accept=target_accept or _usual_acceptance(mode))
    diverged = trace.sample_stats["diverging"].mean() > _TOLERATED_DIVERGENCES
    if diverged and target_accept is None and size <= _MOST_PILOTED:
        trace = sample("Sampling with shorter steps", target_accept=0.99)
    theta, weights = space.to_model(np.concatenate(trace.posterior["y"].to_numpy()))
    stats = {name: trace.sample_stats[name].to_numpy().ravel() for name in _STATS}
    return Draws(problem, theta, weights, chains, stats)


def _sample(
    space: Whitened, rng: np.random.Generator, show: bool | None, label: str, **settings: Any
) -> xr.DataTree:
    chains, draws = settings["chains"], settings["draws"]
    with bar(label, total=chains * (settings["tune"] + draws), show=show) as progress:
        trace = nutpie.sample(
            _for_nutpie(space.log_density, len(space.centre)),
            seed=int(rng.integers(1, 2**31)),
            save_warmup=False,
            progress_bar=False,
            progress_callback=lambda state: progress.update(
                sum(c.finished_draws for c in state) - progress.n
            ),
            **settings,
        )
    if trace.posterior["y"].shape[:2] != (chains, draws) or np.isnan(trace.posterior["y"]).any():
        raise KeyboardInterrupt  # nutpie swallows it, and returns the chains as far as they came
    return trace


def _usual_acceptance(mode: Mode) -> float:
    """Among hundreds of genes, some are always in a tight corner, where a long step diverges."""
    if mode.problem.conjugate:
        return 0.9
    return 0.95 if mode.objective.is_small else 0.98


_COPY = """
def entry(size, _, position, stored, __):
    for i in range(size):
        stored[i] = position[i]
    return 0
"""


@cache
def _store_position() -> Any:
    """nutpie's hook for what to record of a draw."""
    doubles = numba.types.CPointer(numba.float64)
    signature = numba.int64(numba.uint64, numba.uint64, doubles, doubles, numba.types.voidptr)
    return numba.cfunc(signature, cache=True)(cached_on_disk(_COPY, {}, "store position"))


def _for_nutpie(density: NativeDensity, size: int) -> CompiledPyMCModel:
    """What `nutpie.compile_pymc_model` returns, without its compiling again for every data set."""
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=density.function,
        compiled_expand_func=_store_position(),
        # nutpie's first scales are one over the gradient, so no coordinate should start near its mode.
        initial_point_func=lambda seed: np.random.default_rng(seed).choice([-1.0, 1.0], size),
        shared_data={},
        shared_var_keys={},
        user_data=density.table,
        n_expanded=size,
        shape_info=(["y"], [slice(0, size)], [(size,)]),
        logp_func=density,
        expand_func=None,
        _n_dim=size,
        _shapes={"y": (size,)},
        _coords={},
    )
