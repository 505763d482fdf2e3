"""Where the gateway listens, and which sites may call it. Light to import, so that a mistake shows at once."""

import errno
import re
import socket

from earsight.errors import BadInput, EarsightError

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?")
_USUAL_PORTS = {"http": ":80", "https": ":443"}


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise EarsightError(f"Port {port} is in use. Stop what is using it, or choose another --port.") from None
        raise EarsightError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None


def url_of(listening: socket.socket) -> str:
    """As a browser on this machine reaches it."""
    host, port = listening.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def origin_of(text: str) -> str:
    """As a browser writes it."""
    if not (found := _ORIGIN.fullmatch(text.strip().lower())):
        raise BadInput(f"--origin takes one site, with no path or wildcard, such as https://tasks.example; not {text}.")
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if port == _USUAL_PORTS.get(scheme) else port}"
