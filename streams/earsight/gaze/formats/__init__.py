"""The layouts in which eye trackers and experiment software save gaze."""
