"""All that a model reads about the built-in tools. It is read with every chat, so each word has to earn its place."""

import json

from tuffy_tui.core.messages import ToolSpec


def _spec(name: str, description: str, /, **parameters: str) -> ToolSpec:
    """A parameter's type ends in `?` if it is optional."""
    properties = {key: {"type": kind.removesuffix("?")} for key, kind in parameters.items()}
    required = [key for key, kind in parameters.items() if not kind.endswith("?")]
    schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return ToolSpec(name, description, json.dumps(schema))


READ_FILE = _spec("read_file", "Open, show or summarise a file.", path="string", start_line="integer?")
WRITE_FILE = _spec("write_file", "Create or save a whole file.", path="string", content="string")
EDIT_FILE = _spec(
    "edit_file", "Change, replace or fix exact text in a file.", path="string", old="string", new="string"
)
LIST_FILES = _spec("list_files", "List a folder.", path="string?", glob="string?")
SEARCH_FILES = _spec(
    "search_files",
    "Find, search or grep for any text in the project's files.",
    pattern="string",
    path="string?",
    glob="string?",
)
RUN_SHELL = _spec("run_shell", "Run a shell command, such as git, npm, make or tests.", command="string")
RUN_PYTHON = _spec("run_python", "Execute Python, such as print(1).", code="string")
WEB_SEARCH = _spec("web_search", "Search online for news, weather or prices.", query="string")
FETCH_URL = _spec("fetch_url", "Read a web page at an https:// URL.", url="string")
GET_TIME = _spec("get_time", "Tell what time it is now.", timezone="string?")
SYSTEM_STATS = _spec("system_stats", "Check CPU, memory, free disk space and processes.")

DEFAULT_SPECS = (
    *(READ_FILE, WRITE_FILE, EDIT_FILE, LIST_FILES, SEARCH_FILES),
    *(RUN_SHELL, RUN_PYTHON, WEB_SEARCH, FETCH_URL, GET_TIME, SYSTEM_STATS),
)
# Offered only to a model that sees.
VIEW_IMAGE = _spec("view_image", "Look at a picture file.", path="string")
CAPTURE_IMAGE = ToolSpec(
    "capture_image",
    "Take a photo with the camera, or a screenshot.",
    json.dumps(
        {
            "type": "object",
            "properties": {"source": {"type": "string", "enum": ["camera", "screen"]}},
            "required": ["source"],
        }
    ),
)
# Offered only when there are skills.
READ_SKILL = _spec("read_skill", "Read a skill, or one of its files.", name="string", file="string?")
