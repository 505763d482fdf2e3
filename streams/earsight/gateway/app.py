"""The routes put together, behind one handler of failures."""

from functools import cache, partial
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earsight.gateway import (
    gaze_intake,
    gaze_routes,
    gaze_stream,
    general_routes,
    listenbrainz,
    music_routes,
    open_routes,
    openapi,
)
from earsight.gateway.metrics import Metrics
from earsight.gateway.refusals import Refusal, refusal_of
from earsight.gateway.routing import refuse, reply
from earsight.gateway.services import Services

_GROUPS = [
    module.routes for module in (music_routes, gaze_routes, gaze_intake, general_routes, listenbrainz, open_routes)
]


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="Earsight",
        summary="Scrobbles and gaze in; mainstreamness, recommendations and the quality of crowdwork out.",
        version=version("earsight"),
        docs_url=None,  # these two pages would run a CDN's scripts in the dashboard's origin
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # a URL may hold a token
        lifespan=lambda _: services.running(),
        exception_handlers={HTTPException: _no_such_route, RequestValidationError: _bad_parameter},
    )
    app.state.services, app.state.metrics = services, Metrics(services)
    for group in _GROUPS:
        app.router.routes += group.router.routes
    app.router.add_websocket_route(gaze_stream.PATH, gaze_stream.stream)
    app.openapi = cache(partial(openapi.describe, app, _GROUPS))  # type: ignore[method-assign]
    app.add_route("/docs", lambda _: HTMLResponse(openapi.page(app.openapi()), headers=open_routes.PAGE_HEADERS))
    app.add_middleware(_Front, metrics=app.state.metrics)
    if services.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=list(services.origins),
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["Authorization"],
            expose_headers=["Retry-After"],
        )
    return app


class _Front:
    """Counts answers and turns failures into refusals. Scrobbles skip FastAPI, which would triple their cost."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._answers = app, metrics.answers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        has_begun = False

        async def counted(message: Message) -> None:
            nonlocal has_begun
            if not has_begun:
                has_begun = True
                self._answers[message["status"]] += 1
            await send(message)

        answer = self._app
        try:
            if scope["method"] == "POST" and scope["path"].rstrip("/") == listenbrainz.SUBMIT_PATH:
                answer = reply(await listenbrainz.submit_listens(Request(scope, receive)))
            await answer(scope, receive, counted)
        except ClientDisconnect:
            pass
        except Exception as error:
            if has_begun:
                raise
            await refuse(refusal_of(error))(scope, receive, counted)


async def _no_such_route(_: Request, error: HTTPException) -> Response:
    return reply(Refusal(error.status_code, error.detail), error.status_code, error.headers)


async def _bad_parameter(_: Request, error: RequestValidationError) -> Response:
    return refuse(Refusal(400, "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())))
