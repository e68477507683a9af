"""The linear motif (equations 1 to 9 of the paper)."""

from tfgp.models.base import Model
from tfgp.models.settings import Motif


class Linear(Model):
    """Transcription is proportional to the activity f, which is a GP.

    Only amplitude × sensitivity is identified. Unless a sensitivity is fixed, each draw of the activity is
    reported at unit root mean square over the samples, with the sign under which the responding targets
    mostly move as they are listed.
    """

    motif = Motif("dx/dt = basal + sensitivity·f(t) - decay·x")
