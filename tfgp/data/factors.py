"""Technical factors: patterns across the genome that vary between replicates, and so are not the response.

Loadings come from differences between replicates, as in RUVs. Replicates also differ in
how strongly they respond, so the genes that follow time most clearly are set aside first.
"""

import numpy as np
import pandas as pd

_MOST_FACTORS = 3
_QUIET_SHARE = 0.75
_TIMES_THE_NOISE = 1.5
_TUKEY_CUTOFF = 4.685


def technical_factors(logs: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame | None:
    """Each sample's scores, with mean 0 and SD 1, on the factors that stand clearly above the noise.

    None if there are no replicates to compare.
    """
    values, contrasts = logs.to_numpy(), _contrasts(samples)
    if not contrasts.size:
        return None
    variance = np.mean((values @ contrasts) ** 2, axis=1)
    # With few replicates a gene's own variance is a poor guide, so it is pooled with the typical one.
    scale = np.sqrt(variance + np.median(variance) + 1e-12)[:, None]
    scaled = (values - values.mean(axis=1, keepdims=True)) / scale
    series = _indicators(samples, ["condition", "replicate"])

    def quiet(pattern: np.ndarray) -> np.ndarray:
        motion = np.sum((pattern - pattern @ series @ np.linalg.pinv(series)) ** 2, axis=1)
        return motion <= np.quantile(motion, _QUIET_SHARE)

    chosen = quiet(scaled)
    directions, noise = _directions(scaled[chosen], contrasts)
    if not directions.size:
        return pd.DataFrame(index=logs.columns)
    loadings = scaled @ directions
    for _ in range(2):
        scores = _robust_projection(scaled[chosen], loadings[chosen])
        # The loadings hold the noise of the samples they came from, which inflates those samples' scores.
        share = noise / np.mean(loadings[chosen] ** 2, axis=0)
        # Genes that only seemed quiet because a factor hid their response now show it.
        chosen = quiet(scaled - loadings @ scores.T)
    scores -= directions * share
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    scores *= np.sign(scores.max(axis=0) + scores.min(axis=0))  # the most affected sample scores high
    return pd.DataFrame(scores, logs.columns, [f"factor_{number + 1}" for number in range(scores.shape[1])])


def _indicators(samples: pd.DataFrame, columns: list[str]) -> np.ndarray:
    groups = samples.groupby(columns).ngroup().to_numpy()
    return np.eye(groups.max() + 1)[groups]


def _contrasts(samples: pd.DataFrame) -> np.ndarray:
    """An orthonormal basis, samples × contrasts, of what neither time nor the model's offsets can explain."""
    groupings = [["condition", "time"], ["condition", "replicate"]]
    if "batch" in samples:
        groupings.append(["batch"])
    explained = np.hstack([_indicators(samples, columns) for columns in groupings])
    sizes, vectors = np.linalg.eigh(explained @ explained.T)
    return vectors[:, sizes < 1e-8]


def _directions(scaled: np.ndarray, contrasts: np.ndarray) -> tuple[np.ndarray, float]:
    """The leading singular vectors (samples × factors) of the replicates' differences, and the noise left."""
    rng = np.random.default_rng(0)
    directions: list[np.ndarray] = []
    differences = scaled @ contrasts
    while len(directions) < _MOST_FACTORS and contrasts.shape[1] > 1:
        sizes, vectors = np.linalg.eigh(differences.T @ differences)
        # Random signs destroy what genes share, but keep each gene's and each sample's amount of noise.
        residuals = differences @ contrasts.T
        shuffled = (residuals * rng.choice([-1, 1], residuals.shape)) @ contrasts
        noise = np.linalg.eigvalsh(shuffled.T @ shuffled)
        # Against the remainder, so that a dominant factor does not raise its own bar.
        if sizes[-1] * noise[:-1].sum() <= _TIMES_THE_NOISE * noise[-1] * sizes[:-1].sum() + 1e-6:
            break
        directions.append(contrasts @ vectors[:, -1])
        contrasts = contrasts @ vectors[:, :-1]
        differences = scaled @ contrasts
    return np.transpose(directions), float(np.mean(differences**2))


def _robust_projection(scaled: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """Samples × factors, by Tukey's biweight, which gives responding genes no say."""
    design = np.column_stack([loadings, np.ones(len(loadings))])
    size = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    weights = np.ones_like(scaled)
    for _ in range(5):
        normal = (weights.T @ products).reshape(-1, size, size)
        coefficients = (np.linalg.pinv(normal) @ ((weights * scaled).T @ design)[:, :, None])[:, :, 0]
        residuals = np.abs(scaled - design @ coefficients.T)
        cutoff = _TUKEY_CUTOFF * 1.4826 * np.median(residuals, axis=0) + 1e-12
        weights = np.maximum(1 - (residuals / cutoff) ** 2, 0) ** 2
    return coefficients[:, :-1]
