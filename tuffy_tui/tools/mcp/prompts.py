"""A server's prompts, and the content that a prompt or a resource gives."""

from typing import NamedTuple


class ServerPrompt(NamedTuple):
    """A prompt that a server offers. `name` is that of its slash command, and `own_name` is the server's for it."""

    name: str
    server: str
    own_name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]
    kind: str = "mcp"

    @property
    def hint(self) -> str:
        return " ".join(name.upper() if name in self.required else f"[{name.upper()}]" for name in self.arguments)


class Content(NamedTuple):
    """A message's text, or with a `name`, a file or a picture."""

    data: str | bytes
    name: str = ""
    role: str = "user"
