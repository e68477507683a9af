"""Markov chains in which NUTS moves everything, and then each gene jumps by itself, if the model allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event

import numpy as np
from joblib import Parallel, delayed

from tfgp.inference.hessians import learnt_whitening
from tfgp.inference.jumps import GeneJumps
from tfgp.inference.target import Target
from tfgp.inference.trajectory import Trajectory
from tfgp.ops import native
from tfgp.ops.whitening import Whitening
from tfgp.progress import bar

type Run = tuple[np.ndarray, dict[str, np.ndarray]]  # positions and statistics, by chain and draw
type Advance = Callable[..., Run]  # so many more `draws`

_MOST_DEPTH, _MOST_DEPTH_IN_TUNING = 8, 5
_WINDOWS = 1 / 8, 1 / 4, 1 / 2  # as shares of the tuning


@dataclass
class _Chain:
    position: np.ndarray
    rng: np.random.Generator


class Chains:
    """They start from, and learn their first jumps from, `earlier` draws of (chains, draws, coordinates)."""

    def __init__(
        self,
        target: Target,
        whitening: Whitening,
        earlier: np.ndarray,
        count: int,
        cores: int,
        rng: np.random.Generator,
        show: bool | None,
    ) -> None:
        self._target, self._whitening, self._earlier, self._rng, self._show = (
            target,
            whitening,
            np.concatenate(earlier),
            rng,
            show,
        )
        # A PyTensor function serves one thread at a time.
        self._cores = cores if isinstance(target.density, native.BoundDensity) else 1
        starts = self._earlier[np.linspace(0, len(self._earlier) - 1, count + 1).astype(int)[1:]]
        self._chains = [_Chain(*pair) for pair in zip(starts, rng.spawn(count), strict=True)]
        self._step = 0.8 * len(whitening.centre) ** -0.25

    def tuned(self, draws: int, acceptance: float) -> Advance:
        """Learn the coordinates and the jumps in windows of growing length, and last the step."""
        target, seen = self._target, []
        self._learn_jumps(self._earlier)
        for share in _WINDOWS:
            seen.append(self._run(math.ceil(draws * share), "Tuning", min(acceptance, 0.8))[0])
            settled = np.hstack(seen[1:] or seen)
            self._whitening = learnt_whitening(
                self._whitening, target.density, settled, target.position_genes
            )
            self._learn_jumps(np.vstack([self._earlier, *settled]))
        last = self._run(math.ceil(draws * (1 - sum(_WINDOWS))), "Tuning", acceptance)[0]
        self._earlier = np.vstack([self._earlier, *settled, *last])
        return self._sampled

    def _sampled(self, draws: int) -> Run:
        """A gene's rarer explanation may turn up late, so each run learns its jumps from all the earlier ones."""
        self._learn_jumps(self._earlier)
        run = self._run(draws, "Sampling")
        self._earlier = np.vstack([self._earlier, *run[0][:, :: 1 + draws // 250]])
        return run

    def _learn_jumps(self, positions: np.ndarray) -> None:
        self._jump = GeneJumps(self._target, positions, self._rng) if self._target.genes_apart else None

    def _run(self, draws: int, label: str, acceptance: float | None = None) -> Run:
        """The step size is tuned if there is an `acceptance` to aim for."""
        target, whitening, stop = self._target, self._whitening, Event()
        density, whitened = target.whitened(whitening), whitening.inverse()
        with_weights = self._jump and target.with_weights  # compiled before the threads start
        depth = _MOST_DEPTH_IN_TUNING if acceptance else _MOST_DEPTH

        @np.errstate(all="ignore")
        def advance(chain: _Chain) -> tuple[list, list]:
            positions: list[np.ndarray] = []
            stats, step = [], self._step
            while len(positions) < draws and not stop.is_set():
                if self._jump and with_weights:
                    jumped = self._jump(with_weights(chain.position, chain.rng), chain.rng)
                    chain.position = jumped[: len(chain.position)]
                path = Trajectory(density, whitened(chain.position), step, chain.rng, depth)
                chain.position = whitening.position(path.end.position)
                positions.append(chain.position)
                stats.append(
                    {
                        "diverging": path.diverging,
                        "energy": path.energy,
                        "n_steps": path.steps,
                        "step_size": step,
                        "tree_depth": path.depth,
                        "reached_max_treedepth": path.depth == _MOST_DEPTH,
                        "lp": path.end.height,
                    }
                )
                if acceptance:
                    step *= math.exp((path.acceptance - acceptance) * 3 / (len(positions) + 8) ** 0.6)
                progress.update()
            return positions, stats

        with bar(label, total=len(self._chains) * draws, show=self._show) as progress:
            try:
                runs = Parallel(self._cores, backend="threading")(map(delayed(advance), self._chains))
            finally:
                stop.set()  # after Ctrl-C, threads would otherwise run on
        stats = {name: np.array([[x[name] for x in own] for _, own in runs]) for name in runs[0][1][0]}
        self._step = float(np.exp(np.log(stats["step_size"][:, draws // 2 :]).mean()))
        return np.array([own for own, _ in runs]), stats
