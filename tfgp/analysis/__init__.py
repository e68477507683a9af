"""Questions asked of a fit: summaries, checks, comparisons, rankings and screens."""
