"""The dashboard: static files, which the gateway serves and which use only its public API."""
