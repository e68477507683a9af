"""The parts of the command line. Each imports PyMC only once the user's files have been read."""
