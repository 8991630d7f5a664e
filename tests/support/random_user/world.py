"""The home, the models and the folder that the random user finds."""

from pathlib import Path

from tests.support.models import tiny_model
from tests.support.pdfs import write_pdf
from tests.support.pictures import put
from tests.support.server import preset
from tests.support.sight import tiny_projector

MODELS = ("plain", "cramped", "retrying", "tiny", "hybrid")
PICTURES = ("shot.png", "src/a wide one.png", "broken.png")
_SETTINGS = """default_model = "plain"
max_retries = 0
max_turns = 6
idle_timeout = 2
[sampling]
max_tokens = 48
[tools]
search_url = "{server}"
[models.tiny]
model = "tiny.gguf"
projector = "projector.gguf"
context = 8192
threads = 1
[models.hybrid]
model = "hybrid.gguf"
context = 2048
threads = 1
"""
_FILES = {
    "notes.md": "one\ntwo\nthree\n",
    "src/long name.py": "print('hello')\n" * 200,
    "broken.png": "Not a picture.",
    "AGENTS.md": "Be brief.\n",
    ".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy up.\n---\nPut things away.\n",
}


def create_files(root: Path, server):
    home, work = root / "home", root / "work"
    tiny_model(home / "tiny.gguf")
    tiny_projector(home / "projector.gguf")
    tiny_model(home / "hybrid.gguf", "lfm2")
    remote = (
        preset("plain", server, 16384, vision=True),
        preset("cramped", server, 2048, vision=False),
        preset("retrying", server, 4096, max_retries=2),
    )
    (home / "config.toml").write_text(_SETTINGS.format(server=server.root) + "".join(remote))
    for name, text in _FILES.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(text)
    write_pdf(work / "paper.pdf", "A page.")
    put(work / PICTURES[0])
    put(work / PICTURES[1], size=(900, 20))
