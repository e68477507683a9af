"""From data and settings to a `pm.Model`. Nothing here fits."""
