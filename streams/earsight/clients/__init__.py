"""What runs beside the eye tracker or the task, and sends gaze to a gateway."""
