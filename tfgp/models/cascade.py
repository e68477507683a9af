"""The cascade from a TF's mRNA through its protein to the targets (equations 15 and 16 of the paper)."""

from typing import Any, ClassVar

from tfgp.models.base import Model
from tfgp.models.settings import Motif


class Cascade(Model):
    """The GP is the mRNA y of the gene named by `tf`, which is measured. The activity is its protein f."""

    motif = Motif("df/dt = y(t) - protein_decay·f\ndx/dt = basal + sensitivity·f(t) - decay·x", cascade=True)
    defaults: ClassVar[dict[str, Any]] = {"latent_start": None}
