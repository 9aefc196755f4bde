"""What every other package builds on: types, errors, limits, files, settings, time and threads."""
