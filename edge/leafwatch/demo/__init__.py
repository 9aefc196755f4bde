"""A whole farm in one process, to look at."""
