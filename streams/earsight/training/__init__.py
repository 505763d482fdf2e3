"""Fitting models on a schedule, one trainer at a time, and publishing them."""
