"""Signing models and delivering them to stations."""
