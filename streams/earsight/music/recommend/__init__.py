"""Recommendations in the running system: training, serving, the live hit rate and the evaluation."""
