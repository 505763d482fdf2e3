"""What needs no token: health, metrics, the dashboard's files and the browser module."""

from importlib.util import find_spec
from pathlib import Path

import msgspec
from fastapi import Request, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST

from earsight.gateway.refusals import Busy
from earsight.gateway.routing import Routes
from earsight.gateway.services import services_of

_PACKAGE = Path(__file__).parents[1]
_POLICY = (  # Plotly writes styles inline, and draws heat maps as data URLs
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
PAGE_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # kept, but checked against its ETag
}

routes = Routes("", "Open")


class Health(msgspec.Struct):
    status: str = "ok"


@routes.get("/healthz")
async def health(request: Request) -> Health:
    """503 while Redis is down, or events cannot be stored."""
    services = services_of(request)
    services.keyring.require_redis()
    if services.listens.stalled or services.gaze.stalled:
        raise Busy("Events are not being stored.")
    return Health()


@routes.get("/metrics")
async def metrics(request: Request) -> Response:
    """Rates, lag, dead letters and the models' age, for Prometheus."""
    return Response(await request.app.state.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


@routes.get("/")
async def dashboard(request: Request) -> Response:
    """The dashboard."""
    return await _file(request, _PACKAGE / "dashboard" / "static", "index.html")


@routes.get("/static/{name:path}")
async def dashboard_file(request: Request, name: str) -> Response:
    """The dashboard's files, and the installed Plotly's `plotly.min.js`."""
    if name == "plotly.min.js" and (plotly := find_spec("plotly")) and plotly.origin:
        return await _file(request, Path(plotly.origin).parent / "package_data", name)
    return await _file(request, _PACKAGE / "dashboard" / "static", name)


@routes.get("/earsight.js")
async def browser_module(request: Request) -> Response:
    """The browser module. Any page may load it, so that one that is not listed can be told so."""
    response = await _file(request, _PACKAGE / "clients" / "browser", "earsight.js")
    response.headers["Access-Control-Allow-Origin"] = "*"
    return response


async def _file(request: Request, directory: Path, name: str) -> Response:
    response = await StaticFiles(directory=directory, check_dir=False).get_response(name, request.scope)
    response.headers.update(PAGE_HEADERS)
    return response
