"""Strict fakes of the model services: they refuse what the real ones refuse."""

from .anthropic import Anthropic
from .chat import Chat
from .dialects import DIALECTS
from .gemini import Gemini
from .ollama import Ollama
from .responses import Responses
from .script import Answer, Fail, Model

__all__ = ["SERVICES", "Answer", "Fail", "Model", "fake"]

NATIVE = {service.provider: service for service in (Responses, Anthropic, Gemini, Ollama)}
SERVICES = (*DIALECTS, *NATIVE)
KEYLESS = ("vllm", "lmstudio", "llama-server", "ollama")


def fake(name, key=..., window=32768):
    """A service to enter with `with`. By default only the cloud services want a key."""
    if key is ...:
        key = None if name in KEYLESS else "sk-test"
    return (Chat if name in DIALECTS else NATIVE[name])(name, key, window)
