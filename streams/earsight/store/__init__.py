"""Redis, where all state lives: connections, atomic commits, dead letters and models."""
