"""The tools that look at every gene: `ranking` for a fitted TF's targets, and `screening` for a network's TFs.

Both stand on `profiles`, `evidence` and `batches`. Only the screen uses `deconvolution` and `regulons`, and the
other modules serve the ranking.
"""
