"""Listens from public accounts on other services."""
