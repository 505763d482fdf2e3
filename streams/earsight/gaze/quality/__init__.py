"""From finished tasks to estimates and advice: the trainer, the live step and the queries."""
