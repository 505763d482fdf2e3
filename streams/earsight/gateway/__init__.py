"""The HTTP and WebSocket gateway: scrobbles and gaze in, results out."""
