"""The daemon that captures, diagnoses, journals and publishes."""
