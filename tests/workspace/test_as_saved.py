"""Files as editors and people really save them."""

import pytest

SERVERS = '{\n  // Café\n  "MCPServers": {"docs": {"Command": "npx", "ARGS": ["café",],},},\n}'
FILES = {
    "work/agents.MD": "Use tabs.\nIn the café.",
    "work/.Agents/MCP.json": SERVERS,
    "work/.Agents/Skills/release/skill.md": "---\nDescription: For the café\n---\nTag it.",
    "work/.Agents/Agents/critic.MD": "---\nTools: READ, grep\n---\nReview\nthe café.",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_line_endings_and_letter_case_change_nothing(load, encoding, newline):
    read = load({name: text.replace("\n", newline).encode(encoding) for name, text in FILES.items()})
    assert (read.problems, read.instructions[0][1]) == ((), "Use tabs.\nIn the café.")
    assert (read.mcp_servers["docs"].args, read.skills["release"].description) == (("café",), "For the café")
    critic = read.profiles["critic"]
    assert (critic.prompt, critic.tools) == ("Review\nthe café.", ("read_file", "search_files"))


def test_servers_without_their_heading_may_have_keys_in_any_case(load):
    assert load({"work/.mcp.json": {"docs": {"Command": "npx"}}}).mcp_servers["docs"].command == "npx"


@pytest.mark.parametrize(("word", "tools"), [("All", ("*",)), ("NONE", ())])
def test_a_profile_may_ask_for_all_tools_or_none_in_any_case(load, word, tools):
    assert load({"work/.agents/agents/a.md": f"---\ntools: {word}\n---\nWork."}).profiles["a"].tools == tools


@pytest.mark.parametrize("name", ["work/AGENTS.md", "work/.mcp.json", "home/mcp.json", "user/.agents/models.json"])
def test_the_ending_that_notepad_adds_is_pointed_out(load, name):
    (problem,) = load({f"{name}.txt": "{}"}).problems
    assert problem.remedy == f"Rename it {name.rpartition('/')[2]}."
    assert load({name: "{}"}).problems == ()


@pytest.mark.parametrize("name", FILES)
def test_rich_text_is_not_taken_for_plain(load, name):
    read = load({name: "{\\rtf1\\ansi Use tabs.}"})
    assert (read.instructions, ["it is rich text" in each.cause for each in read.problems]) == ((), [True])
