import json
import os
import threading
from pathlib import Path

import pytest

from tests.support.disk import (
    WITH_TOOLS,
    copy_to,
    header_file,
    in_lm_studio,
    library,
    projector_file,
    put_in_hub_cache,
    put_in_ollama,
    searched,
)
from tests.support.sessions import result_of
from tuffy_tui import AgentSession
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.models import disk_scan, metadata
from tuffy_tui.models.describing import capabilities, caveat, details, load_status
from tuffy_tui.models.free_memory import with_fit
from tuffy_tui.models.names import quantisation_in


def test_each_programs_models_are_found_where_they_lie(tmp_path, configure):
    user, mine = Path.home(), tmp_path / "My Models"
    configure(f"model_folders = [{json.dumps(str(mine))}]")
    header_file(mine / "deep" / "down" / "Own.GGUF")
    header_file(in_lm_studio("Studio-Q8_0"))
    header_file(user / ".local/share/Jan/data/llamacpp/models/jan-nano/model.gguf")
    header_file(user / ".local/share/nomic.ai/GPT4All/All.Q4_0.gguf")
    cached = header_file(tmp_path / "Cached-Q4_K_M.gguf")
    for revision in "ab":
        put_in_hub_cache(cached, "someone/Cached-GGUF", revision * 40)
    put_in_ollama("llama3.2:3b", model=header_file(tmp_path / "blob"))
    assert list(searched()) == [
        "My Models/Own",
        "lmstudio/Studio-Q8_0",
        "hf/Cached-Q4_K_M",
        "jan/jan-nano",
        "gpt4all/All.Q4_0",
        "ollama/llama3.2:3b",
    ]
    assert not Paths.for_user().models.exists()
    for wanted in ("studio", "Studio-Q8_0", "lmstudio/Studio-Q8_0"):
        model_id, preset = library().resolve(wanted)
        assert (model_id, preset.model) == ("lmstudio/Studio-Q8_0", str(in_lm_studio("Studio-Q8_0")))
    assert library().resolve("llama3.2:3b")[0] == "ollama/llama3.2:3b"


@pytest.mark.parametrize("spell", [str, json.dumps, lambda path: f"\ufeff{path}\r\n"])
def test_a_moved_lm_studio_is_followed(tmp_path, spell):
    header_file(tmp_path / "moved" / "models" / "a" / "b" / "There.gguf")
    (Path.home() / ".lmstudio-home-pointer").write_text(spell(str(tmp_path / "moved")))
    assert list(searched()) == ["lmstudio/There"]


async def test_a_real_model_in_ollamas_folder_answers_by_its_name(small_model):
    top = Path(os.environ["OLLAMA_MODELS"])
    manifest = put_in_ollama("smol:latest", model=header_file(Path("stand-in")))
    (blob,) = (top / "blobs").iterdir()
    blob.unlink()
    blob.symlink_to(small_model)
    manifest.with_name("broken").write_text('{"layers": [')
    async with await AgentSession.open("smol", temperature=0, max_tokens=12, tools=False, context=512) as session:
        assert "Paris" in (await result_of(session, "What is the capital of France?")).text
    (listing,) = searched().values()
    assert details(listing)["Size"] == "145 MB, Q8_0"


def test_only_chat_models_are_listed_and_a_split_one_once():
    folder = Path.home() / "models"
    for part in (1, 2):
        header_file(folder / f"Big-Q4_K_M-0000{part}-of-00002.gguf", size=10**6)
    header_file(folder / "Half-00001-of-00002.gguf")
    header_file(folder / "embedder.gguf", "bert", None, pooling_type=1)
    header_file(folder / "mtp-Big.gguf")
    projector_file(folder / "vision.gguf")
    (folder / "folder.gguf").mkdir()
    (folder / "gone.gguf").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.gguf")
    big, half = searched().values()
    assert (big.id, details(big)["Size"]) == ("models/Big-Q4_K_M", "2 MB, Q4_K_M, in 2 parts")
    assert (load_status(half), "Half-00002-of-00002.gguf does not exist" in caveat(half)) == ("damaged", True)


def test_a_projector_goes_to_the_model_that_it_was_made_for():
    folder = Path.home() / "models"
    for name in ("one/Eye-Q4_0", "one/Eye-Q8_0", "two/Seer-Q4_0", "two/Blind-Q4_0", "three/Other-Q4_0"):
        header_file(folder / f"{name}.gguf", template=WITH_TOOLS if "Eye" in name else "{{ messages }}")
    projector_file(folder / "one" / "mmproj-F16.gguf")
    projector_file(folder / "two" / "mmproj-Seer-F16.gguf")
    projector_file(folder / "three" / "mmproj-F16.gguf", width=4096)
    assert {each.name: capabilities(each) for each in searched().values()} == {
        "Eye-Q4_0": ["tools", "vision"],
        "Eye-Q8_0": ["tools", "vision"],
        "Seer-Q4_0": ["vision"],
        "Blind-Q4_0": [],
        "Other-Q4_0": [],
    }


def test_a_header_is_read_once_until_its_file_changes(monkeypatch):
    file, read, truly = header_file(in_lm_studio("One")), [], metadata.read_any_header
    monkeypatch.setattr(metadata, "read_any_header", lambda path, depth: read.append(path) or truly(path, depth))
    searched()
    assert (searched()["lmstudio/One"].find.facts.trained_window, read) == (32_768, [file])
    header_file(file, context_length=4096, size=10_000)
    assert searched()["lmstudio/One"].find.facts.trained_window == 4096
    (Paths.for_user().cache / "models.json").write_text('{"version": 1, "finds": [[1')
    assert list(searched()) == ["lmstudio/One"]
    file.unlink()
    with pytest.raises(UsageError, match="No model is called"):
        library().resolve("lmstudio/One")


def test_a_folder_that_hangs_is_left_behind_with_what_it_last_had(monkeypatch):
    header_file(in_lm_studio("One"))
    searched()
    wakes, truly = threading.Event(), disk_scan.search

    def search(place):
        if place.folder == Path.home() / ".lmstudio" / "models":
            wakes.wait(60)
        yield from truly(place)

    monkeypatch.setattr(disk_scan, "search", search)
    models = library()
    slow = models.search(seconds=0.1).unfinished
    wakes.set()
    assert str(Path.home() / ".lmstudio" / "models") in slow
    assert [each.id for each in models.found(())] == ["lmstudio/One"]


def test_a_file_that_is_used_by_its_path_and_by_a_link_is_listed_once(shelve, tmp_path):
    shelve(linked := header_file(tmp_path / "Original.gguf"), "Linked")
    (link := tmp_path / "Link.gguf").symlink_to(outside := header_file(tmp_path / "Outside.gguf"))
    assert library().resolve(str(linked))[0] == "Linked"
    assert [each.id for each in library().listings(map(str, (linked, outside, link)))] == ["Linked", str(link)]


def test_a_file_is_listed_once_and_two_with_one_name_are_told_apart(shelve, tmp_path):
    shelve(header_file(in_lm_studio("Linked")), "Linked")
    for number, repo in enumerate(("a/x", "b/x"), 1):
        put_in_hub_cache(header_file(tmp_path / "Same.gguf", block_count=number), repo)
    assert list(searched()) == ["Linked", "hf/Same", "hf/b/x/Same"]
    with pytest.raises(UsageError, match="hf/Same, hf/b/x/Same"):
        library().resolve("same")


def test_the_first_choice_is_the_largest_that_should_load_and_run_well(tiny, tmp_path):
    copy_to(tiny, in_lm_studio("Small"))
    header_file(in_lm_studio("Medium"), size=10**8)
    header_file(in_lm_studio("Vast"), size=10**12)
    header_file(in_lm_studio("Base"), template=None, size=2 * 10**8)
    put_in_ollama("gemma3:1b", model=header_file(tmp_path / "blob", "gemma3"))
    assert library().first_choice() == "lmstudio/Medium"
    assert {each.name: load_status(each) for each in with_fit(library(), searched().values())} == {
        "Small": "fits 16k",
        "Medium": "fits 16k",
        "Vast": "too big",
        "Base": "no chat",
        "gemma3:1b": "for Ollama",
    }


@pytest.mark.parametrize(
    ("name", "quantisation"),
    [
        ("Qwen3.6-35B-A3B-UD-Q4_K_XL.gguf", "Q4_K_XL"),
        ("gemma-4-E2B_q4_0-it.gguf", "Q4_0"),
        ("a.i1-IQ2_XXS-00001-of-00002.gguf", "IQ2_XXS"),
        ("gpt-oss-20b-mxfp4.gguf", "MXFP4"),
        ("Qwen3-bf16.gguf", "BF16"),
        ("Qwen3.gguf", ""),
    ],
)
def test_a_quantisation_is_read_from_a_name(name, quantisation):
    assert quantisation_in(name) == quantisation
