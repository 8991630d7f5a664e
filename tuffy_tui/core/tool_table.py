"""The table of built-in tools. Their specs are sent with every chat, so keep them short."""

import json
from typing import NamedTuple

from tuffy_tui.core.messages import ToolSpec


class BuiltIn(NamedTuple):
    """A built-in tool. `home` is the module under `tools/` that has a function of its name.

    A tool with no `home` is offered only in some chats. `shown` is a call's verb on the screen, followed by the
    arguments to show. `also` lists other apps' names for the tool.
    """

    spec: ToolSpec
    home: str = ""
    shown: str = ""
    also: str = ""


def spec(name: str, description: str, /, **parameters: str | list[str]) -> ToolSpec:
    """Build a tool's spec. A parameter is a type, which ends in `?` if it is optional, or a list of choices."""
    properties = {
        key: {"type": kind.removesuffix("?")} if isinstance(kind, str) else {"type": "string", "enum": kind}
        for key, kind in parameters.items()
    }
    required = [key for key, kind in parameters.items() if kind[-1] != "?"]
    schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return ToolSpec(name, description, json.dumps(schema))


_ROWS = (
    BuiltIn(
        spec("read_file", "Open, show or summarise a file.", path="string", start_line="integer?"),
        home="files.read",
        shown="read path",
        also="read view notebookread",
    ),
    BuiltIn(
        spec("write_file", "Create or save a whole file.", path="string", content="string"),
        home="files.write",
        shown="write path",
        also="write",
    ),
    BuiltIn(
        spec("edit_file", "Change, replace or fix exact text in a file.", path="string", old="string", new="string"),
        home="files.write",
        shown="edit path",
        also="edit multiedit notebookedit patch",
    ),
    BuiltIn(
        spec("list_files", "List a folder.", path="string?", glob="string?"),
        home="files.find",
        shown="list path glob",
        also="glob ls list",
    ),
    BuiltIn(
        spec(
            "search_files",
            "Find, search or grep for any text in the project's files.",
            pattern="string",
            path="string?",
            glob="string?",
        ),
        home="files.find",
        shown="search pattern path glob",
        also="grep search",
    ),
    BuiltIn(
        spec("run_shell", "Run a shell command, such as git, npm, make or tests.", command="string"),
        home="shell.run",
        shown="run command",
        also="bash shell",
    ),
    BuiltIn(
        spec("run_python", "Execute Python, such as print(1).", code="string"),
        home="shell.run",
        shown="python code",
        also="python",
    ),
    BuiltIn(
        spec("web_search", "Search online for news, weather or prices.", query="string"),
        home="web.search",
        shown="web query",
    ),
    BuiltIn(
        spec("fetch_url", "Read a web page at an https:// URL.", url="string"),
        home="web.fetch",
        shown="fetch url",
        also="webfetch fetch",
    ),
    BuiltIn(spec("get_time", "Tell what time it is now.", timezone="string?"), home="clock", shown="time timezone"),
    BuiltIn(spec("system_stats", "Check CPU, memory, free disk space and processes."), home="system", shown="system"),
    BuiltIn(
        spec("read_skill", "Read a skill, or one of its files.", name="string", file="string?"),
        shown="skill name file",
        also="skill",
    ),
    BuiltIn(spec("view_image", "Look at a picture file.", path="string"), shown="view path"),
    BuiltIn(
        spec("capture_image", "Take a photo with the camera, or a screenshot.", source=["camera", "screen"]),
        shown="capture source",
    ),
    BuiltIn(spec("remember", "Save a fact, if asked to remember it.", text="string"), shown="remember text"),
    BuiltIn(spec("recall", "Search earlier chats.", query="string"), shown="recall query"),
    BuiltIn(
        spec("search_documents", "Search the user's documents for more passages.", query="string"),
        shown="documents query",
    ),
    BuiltIn(spec("query_table", "Run a SQLite SELECT on the attached tables.", sql="string"), shown="query sql"),
)
BUILT_IN = {row.spec.name: row for row in _ROWS}
SPECS = {name: row.spec for name, row in BUILT_IN.items()}
DEFAULT_SPECS = tuple(row.spec for row in _ROWS if row.home)
