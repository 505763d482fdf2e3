from tests.browser import chromium, page
from tests.streams.gateway.running import gateway

__all__ = ["chromium", "gateway", "page"]
