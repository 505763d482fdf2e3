"""Earsight's running system: events, agents, store, trainers, gateway, clients and CLI."""
