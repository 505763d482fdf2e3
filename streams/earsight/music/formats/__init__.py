"""The layouts in which people have their listens."""
