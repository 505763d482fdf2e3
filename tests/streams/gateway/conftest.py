from tests.streams.gateway.running import gateway

__all__ = ["gateway"]
