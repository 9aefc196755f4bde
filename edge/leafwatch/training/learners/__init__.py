"""Learners: from measured rows to a classifier. Each scales, selects and tunes on the rows that it is given."""
