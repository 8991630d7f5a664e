"""All the slash commands, by topic. This one table fills the completions, the palette, the keys and the help."""

from operator import attrgetter

from tuffy_tui.app.commands import registry as for_any_front_end
from tuffy_tui.app.commands.command import Command
from tuffy_tui.ui.commands import composing, general
from tuffy_tui.ui.screen import ChatScreen

_TOPICS = {
    "Writing": "attach attachments editor",
    "Reading": "find",
    "This chat": "think answer set system status copy sidebar",
    "Going back": "edit retry continue undo redo previous next fork clear",
    "Inside a reply": "tokens alternatives rewrite",
    "Saved chats": "new resume rename archive delete export import",
    "Models": "model options check default connect get remove unload",
    "Context": "compact context pin summary",
    "Comparing": "compare keep",
    "Memory": "memory remember forget",
    "Pictures and voice": "image paste dictate voice",
    "Documents": "docs source",
    "Tools and goals": "diff tools permissions goal later",
    "Workspace": "profile skills mcp trust reload",
    "The app": "ideas settings theme help quit",
}
# Enter completes a prefix to the first command that has it, so the commonest come first.
_FIRST_TOPICS = ("Saved chats", "Models", "Going back", "This chat")


async def _help(screen: ChatScreen, words: str) -> None:
    from tuffy_tui.ui.help import HelpDialog

    topics = {topic: [COMMANDS[name] for name in names.split()] for topic, names in _TOPICS.items()}
    screen.open_dialog(HelpDialog(topics | {"Your commands": list(screen.custom_commands.values())}, words))


def _in_order() -> dict[str, Command[ChatScreen]]:
    shared = (command.adapted(attrgetter("context")) for command in for_any_front_end.COMMANDS.values())
    own = (*composing.COMMANDS, *general.COMMANDS, Command("help", "Show the keys and commands", _help, "f1", "WORDS"))
    by_name = {command.name: command for command in (*shared, *own)}
    first = [name for topic in _FIRST_TOPICS for name in _TOPICS[topic].split() if name != "unload"]  # /un is /undo.
    return {name: by_name[name] for name in ["help", *first, *" ".join(_TOPICS.values()).split()]} | by_name


COMMANDS = _in_order()
