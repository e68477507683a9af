"""The data that the equations read, by name."""

import numpy as np

from tfgp.models.basis import Discretisation
from tfgp.models.design import Design
from tfgp.models.settings import Settings
from tfgp.ops.grid import Grid


def time_arrays(
    space: Discretisation, grid: Grid, elapsed: np.ndarray, cascade: bool
) -> dict[str, np.ndarray]:
    """All that changes when the curves are wanted at other times, which must be edges of `grid`."""
    arrays = space.arrays(grid) | {"elapsed": elapsed, "time_nodes": grid.node_at(elapsed)}
    arrays |= {f"step_{name}": array for name, array in grid.steps_to(elapsed)._asdict().items()}
    if cascade:
        arrays |= {f"protein_{name}": array for name, array in grid.steps_to_nodes()._asdict().items()}
    return arrays


def curve_offset_design(design: Design, elapsed: np.ndarray) -> np.ndarray:
    """The offsets that are part of a gene's expression, as (effects, times, curves); zero for the others."""
    conditions = design.curves["condition"].to_numpy()
    own = design.offsets.biology(
        np.tile(conditions, len(elapsed)), np.repeat(elapsed / design.span, len(conditions))
    )
    padded = np.pad(own, [(0, design.offsets.matrix.shape[1] - len(own)), (0, 0)])
    return padded.reshape(len(padded), len(elapsed), len(conditions))


def data_arrays(design: Design, settings: Settings, rank: int) -> dict[str, np.ndarray]:
    genes, times, curves = len(design.genes), len(design.elapsed), len(design.curves)
    free = np.ones((curves, len(design.tfs), rank))
    free[design.pinned, :, 0] = 0
    row = design.gene * times + design.time
    offsets = design.offsets.matrix.to_numpy(float).T
    mean = np.nanmean(design.normalised, axis=1)
    # The floor bends the mean only well below the gene's first level. A sharper one makes NUTS diverge.
    softness = 0.1 * np.maximum(design.first_level, mean / 20)
    return {
        "start": np.array(design.start),
        "at_rest": np.array([settings.initial == "steady"], dtype=float),
        "free": free.reshape(curves, -1),
        "pinned_value": design.pinned * float(settings.latent_start or 0),
        "cell_share": design.sampled / design.sampled.sum(),
        "link_gene": design.link_gene,
        "link_tf": design.link_tf,
        "link_number": np.arange(len(design.link_tf)),
        "link_scale": design.scale[design.link_gene],
        "gene_count": np.array(genes),
        "target_count": np.array(len(design.targets)),
        "design_shape": np.array([genes * times, free[0].size]),
        "offset_shape": np.array([genes, len(offsets)]),
        "offset_design": offsets,
        "curve_offset_design": curve_offset_design(design, design.elapsed),
        "gene_softness": softness,
        "value": design.value,
        "known": mean[design.gene] / 10 if design.data.kind == "normalised" else design.sd,
        "softness": softness[design.gene],
        "size_factor": design.data.samples["size_factor"].to_numpy(float)[design.sample],
        "gene": design.gene,
        "curve": design.curve,
        "row": row,
        "cell": row * curves + design.curve,
        "gene_sample": design.gene * len(design.data.samples) + design.sample,
    }
