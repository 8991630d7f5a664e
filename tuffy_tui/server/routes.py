"""The endpoints."""

import asyncio
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tuffy_tui.app.served_models import ServedModel, ServedModels
from tuffy_tui.server.access import Access
from tuffy_tui.server.chat_request import read_chat_request
from tuffy_tui.server.chat_response import ChatResponse
from tuffy_tui.server.embeddings import embeddings_for
from tuffy_tui.server.errors import ApiError
from tuffy_tui.server.middleware import RequestMiddleware
from tuffy_tui.server.wire import Json, json_response

_ENDPOINTS = (
    "There is no such endpoint. The server has GET /v1/models, POST /v1/chat/completions and POST /v1/embeddings."
)


def make_app(models: ServedModels, access: Access, stopping: asyncio.Event, log: Callable[[str], None]) -> ASGIApp:
    """The application. Its endpoints answer with and without `/v1`, since clients differ on that."""

    async def list_models(_: Request) -> Response:
        return json_response({"object": "list", "data": list(map(_model, await models.listed()))})

    async def one_model(request: Request) -> Response:
        for model in await models.listed():
            if model.id == request.path_params["id"]:
                return json_response(_model(model))
        raise ApiError(404, "No local model has that name. /v1/models lists them.", "model", "model_not_found")

    async def chat(request: Request) -> ASGIApp:
        return ChatResponse(models, await asyncio.to_thread(read_chat_request, request.state.body), log)

    async def embeddings(request: Request) -> Response:
        return json_response(await embeddings_for(request.state.body, models))

    async def no_route(_: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        raise ApiError(error.status_code, _ENDPOINTS, code="unknown_url", headers=error.headers)

    endpoints: list[tuple[str, str, Callable[[Request], object]]] = [
        ("GET", "/models", list_models),
        ("GET", "/models/{id:path}", one_model),
        ("POST", "/chat/completions", chat),
        ("POST", "/embeddings", embeddings),
    ]
    routes = [Route(base + path, run, methods=[method]) for base in ("/v1", "") for method, path, run in endpoints]
    middleware = Middleware(RequestMiddleware, access, stopping, models.paths, log)
    return Starlette(routes=routes, middleware=[middleware], exception_handlers={HTTPException: no_route})


def _model(model: ServedModel) -> Json:
    """OpenAI's fields, and those in which other services give the window and what a model can do."""
    entry = {"id": model.id, "object": "model", "created": model.created, "owned_by": "tuffy"}
    capabilities = {"completion_chat": model.is_for_chat, "function_calling": model.is_for_chat, "vision": model.sees}
    return entry | {"context_length": model.window or None, "capabilities": capabilities}
