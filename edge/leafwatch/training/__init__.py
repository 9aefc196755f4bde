"""Labelled sets, the methods, fitting, evaluation and reports."""
