"""One file for each method: a `Problem` in, `Draws` out. Nothing here knows a motif."""
