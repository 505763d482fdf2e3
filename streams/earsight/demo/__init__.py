"""Simulated listeners and crowdworkers, run through the whole system."""
