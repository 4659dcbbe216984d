"""Measures how well the memory answers and recalls, on a synthetic scenario and on public data sets."""
