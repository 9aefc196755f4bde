"""Drawn leaves, weather and seasons. They prove plumbing, never accuracy."""
