"""The cloud services and local servers that Tuffy knows by name, with their addresses and key variables."""

from typing import NamedTuple


class Service(NamedTuple):
    """A model server. `price_list` is its name in genai-prices, and is empty for a self-hosted one."""

    id: str
    title: str
    provider: str
    addresses: tuple[str, ...]
    url_variable: str
    key_variables: tuple[str, ...]
    price_list: str = ""

    @property
    def is_cloud(self) -> bool:
        return bool(self.price_list)


def _cloud(id: str, title: str, provider: str, address: str, *more_keys: str, price_list: str = "") -> Service:
    keys = (f"{id.upper()}_API_KEY", *more_keys)
    return Service(id, title, provider, (address,), f"{id.upper()}_BASE_URL", keys, price_list or id)


SERVICES = {
    service.id: service
    for service in (
        Service("ollama", "Ollama", "ollama", ("http://127.0.0.1:11434",), "OLLAMA_HOST", ("OLLAMA_API_KEY",)),
        Service(
            "lmstudio", "LM Studio", "openai-chat", ("http://127.0.0.1:1234",), "LMSTUDIO_BASE_URL", ("LM_API_TOKEN",)
        ),
        Service(
            "llama-server",
            "llama-server",
            "openai-chat",
            ("http://127.0.0.1:9931", "http://127.0.0.1:8080"),
            "LLAMA_SERVER_BASE_URL",
            ("LLAMA_API_KEY",),
        ),
        Service("vllm", "vLLM", "openai-chat", ("http://127.0.0.1:8000",), "VLLM_BASE_URL", ("VLLM_API_KEY",)),
        _cloud("openai", "OpenAI", "openai-responses", "https://api.openai.com/v1"),
        _cloud("anthropic", "Anthropic", "anthropic", "https://api.anthropic.com", "ANTHROPIC_AUTH_TOKEN"),
        _cloud(
            "gemini",
            "Gemini",
            "gemini",
            "https://generativelanguage.googleapis.com",
            "GOOGLE_API_KEY",
            price_list="google",
        ),
        _cloud("openrouter", "OpenRouter", "openai-chat", "https://openrouter.ai/api/v1"),
        _cloud("groq", "Groq", "openai-chat", "https://api.groq.com/openai/v1"),
        _cloud("deepseek", "DeepSeek", "openai-chat", "https://api.deepseek.com"),
        _cloud("mistral", "Mistral", "openai-chat", "https://api.mistral.ai/v1"),
    )
}


def service_of_provider(provider: str) -> Service:
    """The service that defined a provider's protocol. An unknown one is taken for a self-hosted server."""
    id = provider.partition("-")[0]
    variables = f"{id.upper()}_BASE_URL", (f"{id.upper()}_API_KEY",)
    return SERVICES.get(id) or Service(id, id, provider, ("http://127.0.0.1:8000",), *variables)
