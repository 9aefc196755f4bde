"""The parts of the five published methods."""
