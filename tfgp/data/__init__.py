"""Time courses, networks and half-lives, from the files that people have. Needs only NumPy and pandas."""

from tfgp.data.reading import read
from tfgp.data.timecourse import TimeCourse

__all__ = ["TimeCourse", "read"]
