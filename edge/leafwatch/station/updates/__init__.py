"""Models that arrive over the air."""
