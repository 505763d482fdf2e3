"""Fixations and crowdwork quality, after Islam et al. (2021)."""
