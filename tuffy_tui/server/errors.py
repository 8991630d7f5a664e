"""Errors as OpenAI's API words them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tuffy_tui.core.errors import (
    ChildDiedError,
    ContextOverflowError,
    NoModelError,
    OutOfMemoryError,
    TuffyError,
    UsageError,
)


class ApiError(Exception):
    """A refusal or a failure. `param` is the field at fault, and `code` a word for programs."""

    def __init__(
        self,
        status: int,
        message: str,
        param: str | None = None,
        code: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.param, self.code, self.headers = status, message, param, code, headers

    @property
    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 or self.status == 429 else "invalid_request_error"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}


def as_api_error(error: TuffyError) -> ApiError:
    match error:
        case ContextOverflowError():
            return ApiError(400, str(error), "messages", "context_length_exceeded")
        case NoModelError():
            return ApiError(404, str(error), "model", "model_not_found")
        case UsageError():
            return ApiError(400, str(error))
        case ChildDiedError():
            return ApiError(500, str(error), code="engine_crashed")
    # OpenAI's SDKs retry any such status unless they are told not to, and only a crash may pass by itself.
    status, code = (503, "out_of_memory") if isinstance(error, OutOfMemoryError) else (500, None)
    return ApiError(status, str(error), code=code, headers={"x-should-retry": "false"})


@contextmanager
def blaming(param: str) -> Iterator[None]:
    """Report a `UsageError` as the fault of one field."""
    try:
        yield
    except UsageError as error:
        raise ApiError(400, str(error), param) from error
