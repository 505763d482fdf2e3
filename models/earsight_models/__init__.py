"""Earsight's mathematics: arrays in, arrays out, with no I/O, clock or server."""
