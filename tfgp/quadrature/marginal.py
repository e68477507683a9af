"""The likelihood of a regulon with its genes summed out.

What is left is a *point*. It holds the curves as the genes see them, after the shared delay and in the coordinates
of a basis; then the parameters that the genes share, in prior SDs; and last the sample errors.
"""

import numpy as np

from tfgp.models.priors import Prior
from tfgp.quadrature.axes import FixedAxis
from tfgp.quadrature.grid import GeneGrid
from tfgp.quadrature.likelihood import GeneLikelihood
from tfgp.quadrature.nodes import AtNodes, NodePosterior, Nodes
from tfgp.quadrature.responses import Drive, Responses


class Marginal:
    """`basis` is (nodes, coordinates). `shared` has the priors of a point's shared parameters."""

    def __init__(self, grid: GeneGrid, basis: np.ndarray) -> None:
        spec, self.grid = grid.spec, grid
        parameters, self.sign = spec.parameters, spec.design.link_sign
        self.axes = {
            "decay": FixedAxis(grid.decays, parameters["decay"]),
            "departure": FixedAxis(grid.departures, parameters["departure"], spec.design.mrna.scale),
        }
        names = [
            "shared_lag",
            "shared_sensitivity",
            *(name for axis in self.axes.values() for name in axis.powers),
        ]
        self.shared = {name: parameters[name].priors[0] for name in names}
        if spec.motif.response is None:  # only its product with the curves counts, so they carry it
            self.shared["shared_sensitivity"] = Prior.fixed(1)
        self.responses = Responses(grid, basis, self.shared["shared_lag"], self.shared["shared_sensitivity"])
        self._shape = grid.on_curve.shape[1], basis.shape[1]
        self.curves = slice(0, self._shape[0] * self._shape[1])
        self.errors = slice(self.curves.stop + len(names), None)
        self.size = self.errors.start + len(spec.design.mrna.data.samples)

    def drive(self, point: np.ndarray) -> Drive:
        return Drive(point[self.curves].reshape(self._shape), *point[self.curves.stop :][:2])

    def values(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The shared parameters, of one point or of rows of them."""
        z = points[..., self.curves.stop : self.errors.start]
        return {name: prior.at(z[..., i : i + 1]) for i, (name, prior) in enumerate(self.shared.items())}

    def posterior(self, likelihood: GeneLikelihood, point: np.ndarray) -> NodePosterior:
        table = likelihood.table(self.responses(self.drive(point)), point[self.errors])
        masses = [axis.masses(self.values(point)) for axis in self.axes.values()]
        return NodePosterior(self.grid, table, masses, self.sign)

    def at(self, likelihood: GeneLikelihood, points: np.ndarray, nodes: Nodes) -> AtNodes:
        """There is a point for each draw of the nodes, or one for all."""
        responses = np.array([self.responses(self.drive(point)) for point in points])
        chosen = responses[np.arange(len(points)), nodes.decay, nodes.variant]
        return AtNodes(likelihood, nodes, chosen, points[:, self.errors])
