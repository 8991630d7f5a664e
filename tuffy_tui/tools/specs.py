"""All that a model reads about the built-in tools. It is read with every chat, so each word has to earn its place."""

import json

from tuffy_tui.core.messages import ToolSpec


def _spec(name: str, description: str, /, **parameters: str) -> ToolSpec:
    """A parameter's type ends in `?` if it is optional."""
    properties = {key: {"type": kind.removesuffix("?")} for key, kind in parameters.items()}
    required = [key for key, kind in parameters.items() if not kind.endswith("?")]
    schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return ToolSpec(name, description, json.dumps(schema))


READ_FILE = _spec("read_file", "Read a file.", path="string", start_line="integer?")
WRITE_FILE = _spec("write_file", "Create a file, or replace all of it.", path="string", content="string")
EDIT_FILE = _spec(
    "edit_file", "Replace the exact text old with new in a file.", path="string", old="string", new="string"
)
LIST_FILES = _spec("list_files", "List a folder's files, or those matching a glob.", path="string?", glob="string?")
SEARCH_FILES = _spec("search_files", "Find a regex in files.", pattern="string", path="string?", glob="string?")
RUN_SHELL = _spec("run_shell", "Run a shell command.", command="string")
RUN_PYTHON = _spec("run_python", "Run Python code, and get what it prints.", code="string")
WEB_SEARCH = _spec("web_search", "Search the web.", query="string")
FETCH_URL = _spec("fetch_url", "Read a web page.", url="string")
GET_TIME = _spec("get_time", "Get the date and time.", timezone="string?")
SYSTEM_STATS = _spec("system_stats", "Get this computer's CPU, memory and disk use, and top processes.")

DEFAULT_SPECS = (
    *(READ_FILE, WRITE_FILE, EDIT_FILE, LIST_FILES, SEARCH_FILES),
    *(RUN_SHELL, RUN_PYTHON, WEB_SEARCH, FETCH_URL, GET_TIME, SYSTEM_STATS),
)
# Offered only when there are skills.
READ_SKILL = _spec("read_skill", "Read a skill's instructions, or one of its files.", name="string", file="string?")
