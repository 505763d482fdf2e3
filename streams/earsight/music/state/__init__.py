"""The music pipeline's state in Redis. Each module owns its keys, and both reads and writes them."""
