"""The models: five shared parts, and one short file for each motif."""

from tfgp.models.base import Model
from tfgp.models.cascade import Cascade
from tfgp.models.linear import Linear
from tfgp.models.nonlinear import MichaelisMenten, Nonlinear, Repression

MOTIFS = {motif.__name__: motif for motif in (Linear, MichaelisMenten, Repression, Cascade, Nonlinear)}
__all__ = ["MOTIFS", "Cascade", "Linear", "MichaelisMenten", "Model", "Nonlinear", "Repression"]
