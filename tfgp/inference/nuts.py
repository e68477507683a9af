"""NUTS in whitened coordinates.

nutpie is the faster, and suits the paper's model. Where genes may depart from the TF, or nutpie diverges,
`Chains` runs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import nutpie
from joblib import cpu_count
from nutpie.compiled_pyfunc import from_pyfunc

from tfgp.inference.chains import Advance, Chains, Run
from tfgp.inference.draws import Draws
from tfgp.inference.hessians import learnt_whitening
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
_FIRST_POINTS = 200
_ACCEPTANCE, _ACCEPTANCE_WITH_HALVING, _TOLERATED_DIVERGENCES = 0.9, 0.8, 0.001
_MOST_LENGTHENING = 20
_MANY_COORDINATES = 1000  # from here on trajectories are long, and so draws are dear and nearly independent
_OVERHEAD = 150  # what any gradient costs, in coordinates
_MOST_WORK = 6e8  # in gradients × coordinates: five to ten minutes on two cores


def fit(
    target: Target,
    rng: np.random.Generator,
    show: bool | None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    target_accept: float | None = None,
    starts: int | None = None,
    *,
    approximate: Callable[[int], Draws] | None = None,
) -> Draws:
    """Unless the user chose `target_accept` or `draws`, chains that diverge start again, and they can go on.

    `approximate` gives so many draws from near the posterior.
    """
    size = len(target.position_genes)
    count = draws or (1000 if size < _MANY_COORDINATES else 500)
    if size == 0:
        return Draws(
            np.empty((chains * count, 0)), None, chains, {"diverging": np.zeros(chains * count, bool)}
        )
    whitening, positions = _start(target, rng, show, starts, approximate)
    cores, tune = cores or cpu_count(), tune or (200 if size < _MANY_COORDINATES else 100)

    if not (robust := target.genes_apart):
        sample = partial(_sample, target, rng, show, cores=cores)
        for _ in range(_PILOT_RUNS):
            positions = sample(whitening, "Exploring", **_PILOT)[0]
            whitening = learnt_whitening(whitening, target.density, positions, target.position_genes)
        advance: Advance = partial(
            sample,
            whitening,
            "Sampling",
            chains=chains,
            tune=tune,
            target_accept=target_accept or _ACCEPTANCE,
        )
        positions, stats = advance(draws=count)
        diverged = stats["diverging"].mean() > _TOLERATED_DIVERGENCES
        robust = bool(diverged) and not target_accept and _affordable(stats, size) > 2
    if robust:
        own = Chains(target, whitening, positions, chains, cores, rng, show)
        advance = own.tuned(tune, target_accept or _ACCEPTANCE_WITH_HALVING)
        positions, stats = advance(draws=count)

    most = 0 if draws else count * min(_MOST_LENGTHENING, _affordable(stats, size))
    return _thinned(target, advance, (positions, stats), count, most)


def _thinned(target: Target, advance: Advance, run: Run, count: int, most: float) -> Draws:
    """`count` draws of each chain. The chains may go on until they are `most` long."""
    positions, stats = run
    chains, length = positions.shape[:2]

    def longer(factor: float) -> Draws:
        further, later = advance(draws=int(min(factor * length, most)) - length)
        joined = {name: np.hstack([x, later[name]]) for name, x in stats.items()}
        return _thinned(target, advance, (np.hstack([positions, further]), joined), count, most)

    kept, facts = np.arange(count) * length // count, {"thinning": length / count}
    # A draw stands for the stretch that it begins, so no divergence goes unseen.
    diverging = np.logical_or.reduceat(stats["diverging"], kept, axis=1)
    shown = {name: x[:, kept].ravel() for name, x in stats.items()} | {"diverging": diverging.ravel()}
    theta, weights = target.split(np.concatenate(positions[:, kept]))
    return Draws(theta, weights, chains, shown, facts, longer=longer if most - length > count / 5 else None)


def _start(
    target: Target,
    rng: np.random.Generator,
    show: bool | None,
    starts: int | None,
    approximate: Callable[[int], Draws] | None,
) -> tuple[Whitening, np.ndarray]:
    """The first coordinates, and positions as (1, draws, coordinates)."""
    size, mode = len(target.position_genes), partial(find_mode, target, True, starts, rng, show)
    if approximate and size >= _MANY_COORDINATES:
        # Among many genes the optimiser alone leaves some at a false peak, from which chains escape only slowly.
        near = approximate(_FIRST_POINTS)
        whitening = mode(np.median(near.theta, axis=0), ROUGH_TOLERANCE).whitening()
        return whitening, target.joined(near.theta, near.weights)[None]
    whitening = mode(None, ROUGH_TOLERANCE).whitening()
    # Narrower than the mode's Gaussian, whose tails hold points that no chain would leave soon.
    return whitening, whitening.position(0.7 * rng.standard_normal((_FIRST_POINTS, size)))[None]


def _affordable(stats: dict[str, np.ndarray], size: int) -> float:
    """How many runs like this one."""
    return _MOST_WORK / (stats["n_steps"].sum() * (size + _OVERHEAD))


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
