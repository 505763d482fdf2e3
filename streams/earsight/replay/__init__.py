"""Sends files through the system as if their events were arriving."""
