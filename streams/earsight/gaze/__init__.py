"""From gaze samples to tasks, fixations and estimates of quality."""
