"""Metropolis jumps of each gene's own parameters, given the curve and all that the genes share.

A gene is often either a target, with narrow kinetics, or none, with a large departure. NUTS seldom crosses between
the two. So each gene also jumps within a mixture of Gaussians that was fitted to its earlier draws. One
evaluation of the model serves all genes, and each accepts or refuses by itself.
"""

import numpy as np

from tfgp.inference.hessians import blocks
from tfgp.inference.target import Target

_TRIES = 6
_COMPONENTS, _EM_STEPS = 3, 8
_PRIOR_DRAWS = 20  # how many draws the gene's whole covariance counts for in a component's
_WIDE_SHARE, _WIDE_VARIANCE = 0.1, 2.0  # one more component reaches where the earlier draws did not
_MEMORY = 0.7  # a jump keeps this much of the gene's place within its component
_MOST_DRAWS = 1000


class GeneJumps:
    """Arrays are by gene, and then by component. Genes with fewer coordinates are padded with standard normals."""

    def __init__(self, target: Target, positions: np.ndarray, rng: np.random.Generator) -> None:
        self._by_gene, own = target.by_gene, [b for b in blocks(target.genes) if target.genes[b[0]] >= 0]
        self._genes, sizes = target.genes[[b[0] for b in own]], np.array([len(b) for b in own])
        self._real, self._index = np.arange(sizes.max()) < sizes[:, None], np.concatenate(own)
        self._standard = np.ones(self._real.shape)
        self._standard[self._real] = target.standard[self._index]

        positions = positions[:: 1 + len(positions) // (_MOST_DRAWS + 1)]
        draws = rng.standard_normal((len(positions), *self._real.shape))
        draws[:, self._real] = positions[:, self._index]
        # A gene's coordinates are relative to the shared scales, and so move with them.
        self._scales = [s.start for s in target.slices.values() if s.stop - s.start == 1]
        self._scales = [i for i in self._scales if target.genes[i] < 0]
        self._usual = positions[:, self._scales].mean(axis=0)
        scales = positions[:, self._scales] - self._usual
        ridge = scales.T @ scales + np.eye(len(self._scales))
        self._slopes = np.einsum("ngi,nk->gik", draws, scales @ np.linalg.inv(ridge), optimize=True)
        self._fit(draws.swapaxes(0, 1) - (self._slopes @ scales.T).mT, rng)

    def _fit(self, draws: np.ndarray, rng: np.random.Generator) -> None:
        """By EM, on (genes, draws, coordinates)."""
        count, mean = draws.shape[1], draws.mean(axis=1, keepdims=True)
        whole = ((draws - mean).mT @ (draws - mean) + np.eye(draws.shape[2]) / 100) / count
        self._use(
            np.ones((len(draws), _COMPONENTS)),
            draws[:, rng.choice(count, _COMPONENTS)],
            whole[:, None].repeat(_COMPONENTS, axis=1),
        )
        for _ in range(_EM_STEPS):
            heights = self._heights(draws)[0]
            shares = np.exp(heights - heights.max(axis=1, keepdims=True))
            shares /= shares.sum(axis=1, keepdims=True)
            sizes = shares.sum(axis=2) + 1e-9
            means = shares @ draws / sizes[..., None]
            centred = draws[:, None] - means[:, :, None]
            scatter = (centred * shares[..., None]).mT @ centred + _PRIOR_DRAWS * whole[:, None]
            covariances = scatter / (sizes + _PRIOR_DRAWS)[..., None, None]
            self._use(sizes + count / 100, means, covariances)
        self._use(
            np.column_stack([sizes + count / 100, np.full(len(sizes), _WIDE_SHARE * count)]),
            np.hstack([means, mean]),
            np.hstack([covariances, _WIDE_VARIANCE * whole[:, None]]),
        )

    def _use(self, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> None:
        self._log_weights, self._means = np.log(weights), means
        self._roots = np.linalg.cholesky(covariances)
        self._whiten = np.linalg.inv(self._roots).mT.copy()
        self._peaks = self._log_weights - np.log(np.diagonal(self._roots, axis1=2, axis2=3)).sum(axis=2)

    def _heights(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (genes, points, coordinates): each component's log weighted density, and the whitened points."""
        white = (points[:, None] - self._means[:, :, None]) @ self._whiten
        return self._peaks[..., None] - np.vecdot(white, white) / 2, white

    def __call__(self, position: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A new position, of θ and the weights. Each proposal leaves the mixture itself unchanged."""
        position, genes = position.copy(), np.arange(len(self._genes))
        shift = self._slopes @ (position[self._scales] - self._usual)
        normal = rng.standard_normal((_TRIES + 1, *shift.shape))
        gumbel = rng.gumbel(size=(_TRIES + 1, 2, *self._peaks.shape))
        thresholds = -rng.exponential(size=(_TRIES, len(genes)))

        def judged(point: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The log ratio of the model to the mixture, and the point's place in a component drawn for it."""
            position[self._index] = point[self._real]
            model = self._by_gene(position)[self._genes] - np.vecdot(self._standard * point, point) / 2
            heights, white = self._heights((point - shift)[:, None])
            component = (heights[..., 0] + noise).argmax(axis=1)
            return model - np.logaddexp.reduce(heights[..., 0], axis=1), white[genes, component, 0]

        point = normal[-1]
        point[self._real] = position[self._index]
        ratio, white = judged(point, gumbel[-1, 0])
        for i in range(_TRIES):
            to = genes, (self._log_weights + gumbel[i, 1]).argmax(axis=1)
            moved = _MEMORY * white + np.sqrt(1 - _MEMORY**2) * normal[i]
            proposal = shift + self._means[to] + np.vecdot(self._roots[to], moved[:, None])
            new_ratio, new_white = judged(proposal, gumbel[i, 0])
            taken = new_ratio - ratio > thresholds[i]
            point[taken], ratio[taken], white[taken] = proposal[taken], new_ratio[taken], new_white[taken]
        position[self._index] = point[self._real]
        return position
