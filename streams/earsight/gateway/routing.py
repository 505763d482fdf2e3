"""How a typed function becomes a route. FastAPI checks its parameters, and msgspec does the JSON."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response, params

from earsight.errors import BadInput
from earsight.gateway.refusals import RETRY_AFTER_S, Refusal, TooLarge
from earsight.gateway.services import services_of

MAX_PAGE_ROWS = 10_000
SMALL_BODY_BYTES = 2**14
_encode = msgspec.json.Encoder().encode
_T = TypeVar("_T")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Page(msgspec.Struct, Generic[_T], frozen=True):
    total: int | None
    rows: list[_T]


@dataclass(frozen=True)
class Span:
    offset: int
    limit: int

    @property
    def slice(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def of(self, rows: list[_T]) -> Page[_T]:
        return Page(len(rows), rows[self.slice])


async def _span(
    offset: Annotated[int, Query(ge=0, le=2**40)] = 0, limit: Annotated[int, Query(ge=1, le=MAX_PAGE_ROWS)] = 100
) -> Span:
    return Span(offset, limit)


Paging = Annotated[Span, Depends(_span)]


class Routes:
    """A plain function gets the store first, and runs on a query thread. A coroutine gets the request."""

    def __init__(self, prefix: str, tag: str) -> None:
        self.router = APIRouter(prefix=prefix, tags=[tag])
        self.bodies: dict[tuple[str, str], Any] = {}
        self.answers: dict[tuple[str, str], Any] = {}
        """The types that go in and come out, by path and method, for the OpenAPI description."""

    def get(self, path: str, *guards: params.Depends) -> Callable[[_Function], _Function]:
        return self.route("get", path, *guards)

    def route(
        self, method: str, path: str, *guards: params.Depends, body: Any = None
    ) -> Callable[[_Function], _Function]:
        def register(function: _Function) -> _Function:
            name = self.router.prefix + path.replace(":path", ""), method
            self.answers[name] = inspect.signature(function).return_annotation
            if body is not None:
                self.bodies[name] = body
            self.router.add_api_route(
                path, _endpoint(function), methods=[method.upper()], dependencies=guards, response_model=None
            )
            return function

        return register


def _endpoint(function: Callable[..., Any]) -> Callable[..., Awaitable[Response]]:
    is_coroutine = inspect.iscoroutinefunction(function)

    async def endpoint(request: Request, **arguments: Any) -> Response:
        if is_coroutine:
            answer = await function(request, **arguments)
            return answer if isinstance(answer, Response) else reply(answer)
        services = services_of(request)
        return await services.query(lambda: reply(function(services.store, **arguments)))

    _, *others = inspect.signature(function).parameters.values()
    first = inspect.Parameter("request", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=Request)
    endpoint.__name__, endpoint.__doc__ = function.__name__, function.__doc__
    endpoint.__signature__ = inspect.Signature([first, *others])  # type: ignore[attr-defined]
    return endpoint


def reply(answer: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    response = Response(_encode(answer), status, headers, "application/json")
    response.raw_headers += [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
    return response


def refuse(refusal: Refusal) -> Response:
    headers = {401: {"WWW-Authenticate": "Token"}, 503: {"Retry-After": str(RETRY_AFTER_S)}}
    return reply(refusal, refusal.code, headers.get(refusal.code))


async def read_body(request: Request, most_bytes: int) -> bytes:
    """Call it only once the token is known to be good."""
    chunks, size = [], 0
    if int(request.headers.get("content-length", 0)) <= most_bytes:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > most_bytes:
                break
        else:
            return b"".join(chunks)
    raise TooLarge(f"This request's body may take at most {most_bytes:,} bytes.")


def parse(text: bytes | str, decoder: "msgspec.json.Decoder[_T]", what: str) -> _T:
    try:
        return decoder.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"Not {what}: {error}") from None


async def read_json(request: Request, kind: type[_T], what: str) -> _T:
    return parse(await read_body(request, SMALL_BODY_BYTES), msgspec.json.Decoder(kind), what)


async def off_loop_if_large(size: int, work: Callable[..., _T], *arguments: Any) -> _T:
    """Reading a small body takes less than handing it to a thread would."""
    return work(*arguments) if size <= SMALL_BODY_BYTES else await asyncio.to_thread(work, *arguments)
