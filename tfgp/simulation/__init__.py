"""Time courses with a known answer.

The ODEs are integrated by SciPy, with no code from the fitting side, so that each can test the other.
"""

from tfgp.simulation.experiment import Simulation, demo, simulate
from tfgp.simulation.realistic import realistic
from tfgp.simulation.shapes import Curve, burst, pulse, step, two_pulses

__all__ = ["Curve", "Simulation", "burst", "demo", "pulse", "realistic", "simulate", "step", "two_pulses"]
