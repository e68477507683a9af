"""The default model in plain NumPy, with each gene's parameters summed out on a grid.

`regulon.regulon_curves` fits a TF. It rests on `likelihood.GeneLikelihood`, one gene given a curve.
"""
