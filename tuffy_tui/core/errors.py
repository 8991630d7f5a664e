"""The error tree. Every error says what happened and what to do about it."""

from tuffy_tui.core.messages import StopReason


class TuffyError(Exception):
    """Something that the user can act on: `cause` says what happened and `remedy` what to do."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class UsageError(TuffyError):
    """An argument or a setting is wrong."""


class DeclinedError(UsageError):
    """The user declined."""


class NoModelError(TuffyError):
    """No model is chosen, and there is none to choose."""


class StoreError(TuffyError):
    """The chat store cannot be read or written."""


class ModelFileError(TuffyError):
    """A model's file is missing, damaged or of a kind that cannot be used."""


class TemplateError(ModelFileError):
    """A model's chat template does not render."""


class OutOfMemoryError(TuffyError):
    """A model or its context does not fit in memory."""


class TooBigError(OutOfMemoryError):
    """A model was not tried, since it is estimated not to fit. The user can overrule that."""


class ProviderError(TuffyError):
    """The engine or a server failed to answer."""


class TransientError(ProviderError):
    """A failure that may pass on a retry. `wait` is the delay in seconds that the server asked for."""

    wait: float | None = None


class UnreachableError(TransientError):
    """Nothing answers at a server's address."""


class KeyRefusedError(ProviderError):
    """A server does not accept the key."""


class RejectedError(ProviderError):
    """A server rejected a request. `details` is its whole answer, for matching and not for showing."""

    status: int | None = None
    details = ""


class StaleReasoningError(ProviderError):
    """A server no longer accepts the signed reasoning in a request."""


class ToolsRefusedError(ProviderError):
    """A server does not accept tools for this model."""


class ImageRefusedError(ProviderError):
    """A server or the engine refused an image. `position` is its index among the request's images, if known."""

    position: int | None = None


class LimitReachedError(TuffyError):
    """A limit that the user set ends the turn. For some, `count` says what has reached `limit`."""

    reason: StopReason = "max_cost"
    limit: int | None = None
    count: int | None = None


class ChildDiedError(ProviderError):
    """A child process ended in the middle of its work."""


class UnloadedError(ChildDiedError):
    """The service unloaded a model, since another needed its memory."""


class EngineStoppedError(ChildDiedError):
    """The service was told to stop."""


class ContextOverflowError(TuffyError):
    """A request is larger than the model's window."""


class ServerOverflowError(ContextOverflowError):
    """A server reports a context overflow. `window` and `tokens` are its figures, if it gives them."""

    window: int | None = None
    tokens: int | None = None


class DownloadError(TuffyError):
    """A model could not be fetched."""


class HubRefusedError(DownloadError):
    """The hub answered, but does not serve this model."""


def error_named(name: str, cause: str, remedy: str) -> TuffyError:
    """Rebuild an error that crossed a process boundary."""
    kind = globals().get(name)
    known = isinstance(kind, type) and issubclass(kind, TuffyError)
    error: TuffyError = kind(cause, remedy) if kind and known else ProviderError(cause, remedy)
    return error
