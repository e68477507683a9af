"""One file for each method: a PyMC model in, draws out."""
