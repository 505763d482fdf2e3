"""Erasure, export, backup and restore."""
