"""The posterior as plain data: curves, diagnostics, saving and loading."""
