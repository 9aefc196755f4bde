"""The parts of the default method."""
