"""Fitted classifiers as arrays, and their evaluators."""
