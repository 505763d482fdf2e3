"""From finished tasks to estimates of the correct-answer rate, after Islam et al. (2021)."""
