"""The cascade from a TF's mRNA through its protein to the targets (equations 15 and 16 of the paper)."""

from tfgp.errors import InputError
from tfgp.models.motif import Motif


class _Translated(Motif):
    """The GP is the TF's own mRNA, which is observed, and the targets respond to its protein."""

    rates, latent_name, activity_name = ("protein_decay",), "y", "protein"

    def latent_genes(self, tfs: list[str] | None) -> list[str]:
        if tfs is None or len(tfs) != 1:
            raise InputError("`Cascade` needs one TF whose mRNA is in the data. Name it, as in tf='Mef2'.")
        return tfs


CASCADE = _Translated("df/dt = y(t) - protein_decay·f\ndx/dt = basal + sensitivity·f(t) - decay·x")
