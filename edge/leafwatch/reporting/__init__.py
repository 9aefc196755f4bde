"""Figures as people read them: proportions with their intervals, and spreadsheets."""
