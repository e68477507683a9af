"""The linear motif (equations 1 to 9 of the paper)."""

from tfgp.models.motif import Motif

LINEAR = Motif("dx/dt = basal + sensitivity·f(t) - decay·x")
