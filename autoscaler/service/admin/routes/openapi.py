"""The route that serves the OpenAPI document."""

from functools import cache

from autoscaler import __version__
from autoscaler.api.catalog import RESOURCES
from autoscaler.api.endpoint import NoFields
from autoscaler.api.openapi import GET_OPENAPI, OpenApiDocument, openapi_document
from autoscaler.service.admin.context import AdminContext
from autoscaler.service.admin.route import Route


async def get_openapi(context: AdminContext, request: NoFields) -> OpenApiDocument:
    return _document()


@cache
def _document() -> OpenApiDocument:
    return openapi_document(RESOURCES, __version__)


ROUTES = (Route(GET_OPENAPI, get_openapi),)
