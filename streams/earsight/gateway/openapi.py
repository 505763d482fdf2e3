"""The OpenAPI description, with msgspec's schemas, and a page that shows it without any outside script."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi

from earsight.gateway.refusals import Refusal
from earsight.gateway.routing import Routes


def describe(app: FastAPI, groups: Sequence[Routes]) -> dict[str, Any]:
    description = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    bodies = {name: kind for group in groups for name, kind in group.bodies.items()}
    answers = {name: kind for group in groups for name, kind in group.answers.items() if kind is not Response}
    kinds = [Refusal, *bodies.values(), *answers.values()]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    content = {kind: {"application/json": {"schema": schema}} for kind, schema in zip(kinds, schemas, strict=True)}
    description["components"]["schemas"] |= components
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            done = {"content": content[answers[path, method]]} if (path, method) in answers else {}
            operation["responses"] = {
                "200": {"description": "Done", **done},
                "default": {"description": "Refused", "content": content[Refusal]},
            }
            if (path, method) in bodies:
                operation["requestBody"] = {"required": True, "content": content[bodies[path, method]]}
    for unused in ("HTTPValidationError", "ValidationError"):
        del description["components"]["schemas"][unused]
    return description


def page(description: dict[str, Any]) -> str:
    template = Path(__file__).with_name("openapi.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True).from_string(template).render(description)
