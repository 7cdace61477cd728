"""The OpenAPI document. FastAPI describes the paths and queries, and msgspec the bodies."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from msgspec import json

from pipec.server.errors import STATUSES, Refusal
from pipec.server.routing import Route


def document(app: FastAPI, routes: list[Route]) -> dict[str, Any]:
    bodies = [body for route in routes for body in (route.takes, route.gives) if body and not isinstance(body, str)]
    found, components = json.schema_components([Refusal, *bodies], ref_template="#/components/schemas/{name}")
    schemas = dict(zip([Refusal, *bodies], found, strict=True))

    def content(body: Any) -> dict[str, Any]:
        return {"content": {body: {}} if isinstance(body, str) else {"application/json": {"schema": schemas[body]}}}

    made = get_openapi(title="pipec", version=version("pipec"), routes=app.routes)
    codes = ", ".join(f"`{code}` ({status})" for code, status in STATUSES.items())
    for route in routes:
        operation = made["paths"][route.path][route.method.lower()]
        operation["operationId"] = route.handler.__name__
        operation["responses"] = {
            str(route.status): {"description": "Done", **content(route.gives)},
            "default": {"$ref": "#/components/responses/Refusal"},
        }
        if not route.is_api:
            operation["security"] = []
        if route.takes:
            operation["requestBody"] = content(route.takes)
    made["components"] = {
        "schemas": components,
        "responses": {"Refusal": {"description": f"A refusal: {codes}", **content(Refusal)}},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return made | {"security": [{"token": []}]}
