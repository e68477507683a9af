"""The tools that look at every gene: `screening` for a network's TFs, and `ranking` for a fitted TF's targets.

The screen goes from `comparison` and `changes` through `regulons` and `overlap` to `regulon_fit`, and ends in
`screen_table` and `screen_result`. Both tools use `batches`, and the other modules serve the ranking.
"""
