"""Time courses, networks and half-lives, from the files that people have. Imports no PyMC."""

from tfgp.data.half_lives import read_half_lives
from tfgp.data.measured import read_measured
from tfgp.data.network import match_network, read_network
from tfgp.data.reading import read
from tfgp.data.timecourse import TimeCourse

__all__ = ["TimeCourse", "match_network", "read", "read_half_lives", "read_measured", "read_network"]
