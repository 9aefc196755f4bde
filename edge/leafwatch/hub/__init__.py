"""The farm dashboard."""
