"""How targets respond to a TF in each motif."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tfgp.simulation.shapes import Curve


@dataclass(frozen=True)
class Motif:
    response: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of f and the Michaelis constant
    shown: Curve  # from f to the activity that a fit reports
    gain: float  # S/B at which f going from 0 to 2 changes a target two- or threefold
    parameters: tuple[str, ...] = ()


MOTIFS = {
    "linear": Motif(lambda f, _: f, np.asarray, 1),
    "cascade": Motif(lambda f, _: f, np.asarray, 1, ("protein_decay", "mrna_level")),
    "exponential": Motif(lambda f, _: np.exp(f), np.exp, 0.4),
    "michaelis_menten": Motif(lambda f, m: np.exp(f) / (m + np.exp(f)), np.exp, 10, ("michaelis",)),
    "repression": Motif(lambda f, m: 1 / (m + np.exp(f)), np.exp, 10, ("michaelis",)),
}
