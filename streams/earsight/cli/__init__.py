"""The `earsight` command. Its modules import what is heavy inside each command, so that it starts quickly."""
