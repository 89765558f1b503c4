"""The OpenAPI document, which is generated from the endpoints and their models."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue, models_json_schema

from autoscaler.api.endpoint import Endpoint, NoFields, Refusal, Reply

_REFERENCE = "#/components/schemas/{model}"


class OpenApiDocument(Reply):
    """A description of the admin API in OpenAPI 3.1."""

    openapi: str
    info: dict[str, Any]
    paths: dict[str, Any]
    components: dict[str, Any]
    security: list[Any]


GET_OPENAPI = Endpoint(
    "GET",
    "/api/v1/openapi.json",
    request=NoFields,
    reply=OpenApiDocument,
    summary="Describe every route of the admin API.",
)
ENDPOINTS = (GET_OPENAPI,)


def openapi_document(
    resources: Mapping[str, Sequence[Endpoint[Any, Any]]], version: str
) -> OpenApiDocument:
    endpoints = [(tag, endpoint) for tag, group in resources.items() for endpoint in group]
    models: list[type[BaseModel]] = [Refusal]
    models += (model for _, e in endpoints for model in (e.request, e.reply))
    _, definitions = models_json_schema(
        [(model, "validation") for model in dict.fromkeys(models)],
        ref_template=_REFERENCE,
    )
    schemas = definitions["$defs"]
    paths: dict[str, dict[str, Any]] = {}
    for tag, endpoint in endpoints:
        operation = _operation(endpoint, schemas[endpoint.request.__name__])
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = {"tags": [tag]} | operation
    requests = {endpoint.request.__name__ for _, endpoint in endpoints}
    return OpenApiDocument(
        openapi="3.1.0",
        info={"title": "Autoscaler admin API", "version": version},
        paths=paths,
        components={
            "schemas": {name: schema for name, schema in schemas.items() if name not in requests},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        security=[{"token": []}, {}],  # on loopback, a service may run without a token
    )


def _operation(endpoint: Endpoint[Any, Any], request: JsonSchemaValue) -> dict[str, Any]:
    fields, required = request["properties"], request.get("required", [])
    in_body = [n for n in fields if endpoint.method == "POST" and n not in endpoint.path_fields]
    words = re.findall(r"[a-z]+", endpoint.path.removeprefix("/api/v1"))
    operation: dict[str, Any] = {
        "operationId": "_".join([endpoint.method.lower(), *words]),
        "summary": endpoint.summary,
        "parameters": [
            {
                "name": name,
                "in": "path" if name in endpoint.path_fields else "query",
                "required": name in required,
                "schema": schema,
            }
            for name, schema in fields.items()
            if name not in in_body
        ],
        "responses": {
            "200": _response("The call succeeded.", endpoint.reply),
            "default": _response("The call was refused, or it failed.", Refusal),
        },
    }
    if endpoint.method == "POST":
        body = request | {
            "properties": {name: fields[name] for name in in_body},
            "required": [name for name in required if name in in_body],
        }
        operation["requestBody"] = {"required": True, "content": _as_json(body)}
    return operation


def _response(description: str, model: type[Reply]) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    return {"description": description, "content": _as_json(schema)}


def _as_json(schema: JsonSchemaValue) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
