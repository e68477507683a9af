"""The default model in plain NumPy, with each gene's parameters summed out on a grid.

`regulon.regulon_curves` fits a TF, and `scores.Scorer` scores any genes against a fit. Both rest on
`likelihood.GeneLikelihood`, which is one gene's likelihood given a curve.
"""
