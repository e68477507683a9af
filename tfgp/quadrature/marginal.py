"""The likelihood of a regulon with its genes summed out.

What is left is a *point*. It holds the curves as the genes see them, after the shared delay and in the coordinates
of a basis; then the parameters that the genes share, in prior SDs; and last the sample errors.
"""

import numpy as np

from tfgp.models.priors import Prior
from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood
from tfgp.quadrature.nodes import AtNodes, NodePosterior, Nodes
from tfgp.quadrature.responses import Responses


class Marginal:
    """`basis` is (nodes, coordinates). `curves`, `drive` and `errors` are slices of a point."""

    def __init__(self, grid: GeneGrid, basis: np.ndarray) -> None:
        spec, self.grid = grid.spec, grid
        self.sign, self.axes = spec.design.link_sign, grid.axes(spec.parameters, spec.design.mrna.scale)
        names = ["shared_sensitivity", *(name for axis in self.axes for name in axis.powers)]
        self.shared = {name: spec.parameters[name].priors[0] for name in names}
        if spec.motif.response is None:  # only its product with the curves counts, so they carry it
            self.shared["shared_sensitivity"] = Prior.fixed(1)
        self.responses = Responses(grid, basis, self.shared["shared_sensitivity"])
        end = grid.on_curve.shape[1] * basis.shape[1]
        self.curves, self.drive, self.errors = slice(0, end), slice(0, end + 1), slice(end + len(names), None)
        self.size = self.errors.start + len(spec.design.mrna.data.samples)

    def values(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The shared parameters, of one point or of rows of them."""
        z = points[..., self.curves.stop : self.errors.start]
        return {name: prior.at(z[..., i : i + 1]) for i, (name, prior) in enumerate(self.shared.items())}

    def posterior(self, likelihood: GeneLikelihood, points: np.ndarray) -> NodePosterior:
        table = likelihood.table(self.responses(points[:, self.drive]), points[:, self.errors])
        values = self.values(points)
        return NodePosterior(self.grid, table, [axis.masses(values) for axis in self.axes], self.sign)

    def at(self, likelihood: GeneLikelihood, points: np.ndarray, nodes: Nodes) -> AtNodes:
        """There is a point for each draw of the nodes, or one for all."""
        responses = self.responses(points[:, self.drive])[np.arange(len(points)), nodes.decay, nodes.variant]
        return AtNodes(likelihood, nodes, responses, points[:, self.errors])
