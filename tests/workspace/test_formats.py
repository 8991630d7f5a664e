import pytest

from tuffy_tui.config.presets import Limits, Preset
from tuffy_tui.config.settings import Settings
from tuffy_tui.core.tool_table import BUILT_IN

MODELS, SERVERS, PROFILE = (f"work/.agents/{name}" for name in ("models.json", "mcp.json", "agents/p.md"))
WORK = {"model": "m", "baseUrl": "http://x/v1", "apiKeyEnv": "K"}


@pytest.mark.parametrize(
    "document",
    [
        {"default": "work", "models": {"work": WORK}},
        {"defaultModel": "work", "presets": [{"name": "work", **WORK}, {"name": "off", "disabled": True}]},
        [{"id": "work", "default": True, "provider": "OpenAI", "model": "m", "url": "http://x/v1", "apiKey": "${K}"}],
    ],
)
def test_presets_in_each_form(load, document):
    space = load({MODELS: document}, settings=Settings(limits=Limits(max_retries=1)))
    wanted = Preset("work", "m", "openai-chat", None, "http://x/v1", "K", limits=Limits(max_retries=1))
    assert (space.presets, space.default_model, space.problems) == ({"work": wanted}, "work", ())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"apiKey": "sk-private"}, "line 5: the preset bad holds a key"),
        ({"contextWindow": 5}, "line 5: context in the preset bad has a value"),
        ({"temprature": 1}, "Did you mean temperature?"),
        ({"service": ["x"]}, "It must be one of"),
        ({"inputPrice": 1}, "half a price"),
    ],
)
def test_a_faulty_preset_is_refused_whole(load, fault, words):
    space = load({MODELS: {"default": "bad", "models": {"bad": fault | WORK, "work": WORK}}})
    assert (list(space.presets), space.default_model) == (["work"], None)
    assert words in str(space.problems[0]) and "sk-private" not in str(space)


def test_servers_as_other_apps_write_them(load, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_TOKEN", "t")
    claude = {"c": {"command": "npx", "args": ["-y", 8, "${NOT_SET:-x}"], "env": {"A": "${MY_TOKEN}", "B": True}}}
    cursor = {
        "h": {"url": "http://x/mcp", "headers": {"Authorization": "Bearer ${env:MY_TOKEN}"}},
        "e": {"url": "http://x/sse"},
        "off": {"command": "${NOT_SET}", "disabled": True},
        "unset": {"command": "${NOT_SET}"},
    }
    code = {
        "type": "stdio",
        "command": "${userHome}/x",
        "args": ["${input:my-token}"],
        "envFile": "${workspaceFolder}/e",
    }
    files = {"work/.mcp.json": {"mcpServers": claude}, "home/mcp.json": {"mcpServers": cursor}}
    space = load(files | {SERVERS: {"inputs": [], "servers": {"v": code}}, "work/e": '# no\nexport A="b c"\nD=e # f'})
    servers = space.mcp_servers
    assert (servers["c"].args, servers["c"].env) == (("-y", "8", "x"), {"A": "t", "B": "true"})
    assert (servers["h"].headers, servers["h"].transport) == ({"Authorization": "Bearer t"}, "http")
    assert (servers["e"].transport, servers["off"].is_enabled, space.problems) == ("sse", False, ())
    assert servers["unset"].problem == "${NOT_SET} has no value. Set NOT_SET before starting Tuffy."
    assert servers["v"][1:5] == (".agents/mcp.json", f"{tmp_path}/user/x", ("t",), {"A": "b c", "D": "e"})


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (SERVERS, '{\n/* a\nb */ "mcpServers": {“s”: 1}}', r"mcp.json, line 3: it is not valid JSON.*curly"),
        (SERVERS, '{"mcpServers": {"s": {\n"command": "C:\\Users"}}}', "line 2.*backslash"),
        (SERVERS, '{"mcpServers": {\n"s": {"command": "x",\n"args": "-y"}}}', "line 3: args in the server s.*a list"),
        (SERVERS, '{"mcpServers": {"s": {}}}', "has no command"),
        (SERVERS, '{"mcpServer": {"s": {"command": "x"}}}', "has no mcpServers"),
        (SERVERS, "[" * 100_000, "nests too deeply"),
        (MODELS, str([[]] * 501), "more than 500 presets"),
        (PROFILE, f"---\ntools: {'a ' * 501}\n---", "more than 500 tools"),
        (PROFILE, f"---\ndescription: {'a' * 32_000}\n---", "front matter is too long"),
        (PROFILE, "a" * 1_000_001, "larger than 1 MB"),
        (PROFILE, "", "it is empty"),
        (MODELS, "7", "must be an object"),
        (PROFILE, "---\ntools: Read\nBody", "line 1: its front matter never ends"),
        (PROFILE, "---\nname: p\ntools: [Read\n---", "line 3: its front matter is not valid YAML"),
        (PROFILE, "---\nname: p\nenabled: maybe\n---", "line 3: enabled.*true or false"),
        (PROFILE, "---\nprovider: anthropic\n---", "names no model"),
        ("work/.agents/agents/main.md", "Hi", "main is taken"),
        ("work/.agents/skills/k/SKILL.md", "Just text", "SKILL.md: it has no description"),
        ("work/.agents/skills/k.md", "Just text", "skills/NAME/SKILL.md"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_and_the_rest_loads(load, name, text, words):
    space = load({name: text, "work/.agents/agents/good.md": "Fine"})
    (problem,) = space.problems
    with pytest.raises(type(problem), match=words):
        raise problem
    assert list(space.profiles) == ["good"] and all(server.problem for server in space.mcp_servers.values())


def test_yaml_aliases_are_never_expanded(load):
    lines = [f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}" for n in range(30)]
    space = load({PROFILE: "\n".join(("---", "a0: &a0 {x: y}", *lines, "description: *a30", "---"))})
    assert space.profiles["p"].description == "*a30"


@pytest.mark.parametrize(
    ("lines", "tools"),
    [
        ("name: p", None),
        ("tools: []", ()),
        ("tools: *", ("*",)),
        ("tools: Read, Bash(git diff:*), WebSearch, mcp__db", ("read_file", "run_shell", "web_search", "db__*")),
        ("tools:\n- Grep\n- mcp__db__query\n- Edit\ndisallowedTools: Edit", ("search_files", "db__query")),
        ("tools: {'*': false, read: true}", ("read_file",)),
        ("tools: {bash: false}", (*(name for name in BUILT_IN if not name.startswith("run_")), "*__*")),
    ],
)
def test_a_profiles_tools_get_our_names(load, lines, tools):
    assert load({PROFILE: f"---\n{lines}\nmodel: inherit\n---\nHi"}).profiles["p"][2:6] == ("Hi", "", None, tools)


def test_denying_one_tool_leaves_those_for_memory_and_pictures(load):
    tools = load({PROFILE: "---\ndisallowedTools: Bash\n---\nHi"}).profiles["p"].tools
    assert {"remember", "recall", "view_image", "capture_image", "read_skill"} <= set(tools)


def test_a_profile_in_a_folder_can_have_an_endpoint_and_be_disabled(load):
    folder = "work/.agents/agents/p"
    config = WORK | {"enabled": False, "permissionMode": "bypassPermissions"}
    profile = load({f"{folder}/agent.md": "---\ndescription: D\n---\nHi", f"{folder}/config.json": config}).profiles[
        "p"
    ]
    preset = Preset("p-profile", "m", "openai-chat", None, "http://x/v1", "K")
    assert profile[:7] == ("p", "D", "Hi", "p-profile", preset, None, False)


def test_of_too_many_profiles_the_first_are_read(load, monkeypatch):
    monkeypatch.setattr("tuffy_tui.workspace.files.MAX_ENTRIES", 2)
    space = load({f"work/.agents/agents/{name}.md": "Work." for name in "abc"})
    assert (list(space.profiles), "only its first 2" in space.problems[0].cause) == (["a", "b"], True)
