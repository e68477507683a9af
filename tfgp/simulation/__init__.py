"""Time courses with a known answer.

The ODEs are integrated by SciPy, with no code from the fitting side, so that each can test the other.
"""

from tfgp.simulation.experiment import Simulation, demo, simulate
from tfgp.simulation.shapes import Curve, pulse, step, two_pulses

__all__ = ["Curve", "Simulation", "demo", "pulse", "simulate", "step", "two_pulses"]
