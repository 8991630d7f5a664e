import asyncio

import gguf
import pytest

from tests.support.hub import llama_files
from tests.support.sessions import result_of, until
from tuffy_tui import AgentSession
from tuffy_tui.core.errors import DownloadError, ModelFileError
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.model import Model
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.models.catalog import entry_named
from tuffy_tui.models.install import Installer


def installer(on_progress=lambda _: None):
    return Installer(Paths.for_user(), on_progress)


def folder_of(tmp_path, files):
    (folder := tmp_path / "Own Model").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return str(folder)


def files_in_library():
    return sorted(path.name for path in Paths.for_user().models.rglob("*") if path.suffix in (".gguf", ".incomplete"))


async def test_a_folder_of_safetensors_becomes_a_model_that_runs(tmp_path):
    await installer().add(folder_of(tmp_path, llama_files()))
    assert files_in_library() == ["Own Model-Q8_0.gguf"]
    async with await AgentSession.open(max_tokens=3, temperature=0, tools=False) as session:
        assert (await result_of(session, "Hello")).usage.output_tokens == 3


async def test_sentencepiece_merges_keep_their_order_and_llama_3_its_stretch(tmp_path):
    scaling = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    files = llama_files(sentencepiece=True, rope_scaling=scaling | {"original_max_position_embeddings": 256})
    path = await installer().add(folder_of(tmp_path, files), "F16")
    native.start()
    vocabulary = Model(LoadOptions(str(path), 256, 1)).vocabulary
    assert [vocabulary.piece(token) for token in vocabulary.encode("abc")] == [b" ", b"a", b"bc"]
    (stretch,) = (tensor.data for tensor in gguf.GGUFReader(path).tensors if tensor.name == "rope_freqs.weight")
    assert (stretch[0], stretch[-1], list(stretch)) == (1, 8, sorted(stretch))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (
            "config.json",
            lambda data: data.replace(b'"llama"', b'"qwen3"'),
            "only the Llama and SmolLM3 architectures.*qwen3",
        ),
        ("config.json", lambda data: data.replace(b"hidden_size", b"other"), "lack 'hidden_size'"),
        ("tokenizer.json", lambda data: data[:50], "tokenizer.json is not valid JSON"),
        ("tokenizer.json", lambda data: data.replace(b"ByteLevel", b"Whitespace"), "splits text"),
        ("model.safetensors", lambda data: data[:-9], "cut short"),
        ("model.safetensors", lambda _: (4).to_bytes(8, "little") + b"null", "no safetensors file"),
    ],
)
async def test_what_cannot_be_converted_says_why_and_leaves_nothing(tmp_path, name, change, cause):
    files = llama_files()
    with pytest.raises(ModelFileError, match=cause):
        await installer().add(folder_of(tmp_path, files | {name: change(files[name])}))
    assert files_in_library() == []


async def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    hub.repos["some/model"] = llama_files(model_type="bert")
    with pytest.raises(ModelFileError, match="bert"):
        await installer().add("some/model")
    assert hub.fetched == ["config.json"]


async def test_a_gguf_file_is_linked_and_not_copied(tiny):
    link = await installer().add(str(tiny))
    assert link.readlink() == tiny
    assert await installer().add(str(tiny)) == link


async def test_a_file_that_lacks_even_its_last_byte_is_not_imported(tiny, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(tiny.read_bytes()[:-1])
    with pytest.raises(ModelFileError, match="cut short"):
        await installer().add(str(tmp_path / "cut.gguf"))


async def test_a_cancelled_download_leaves_no_half_and_can_be_tried_again(hub, tiny):
    entry, progress = entry_named("qwen3.5-2b"), []
    hub.repos[entry.repo] = {entry.file: tiny.read_bytes()}
    hub.flowing.clear()
    download = asyncio.create_task(installer().pull(entry))
    await until(lambda: hub.fetched)
    with pytest.raises(DownloadError, match="Another Tuffy"):
        await installer().pull(entry)
    download.cancel()
    await asyncio.wait([download])
    assert files_in_library() == []
    hub.flowing.set()
    assert (await installer(progress.append).pull(entry)).read_bytes() == tiny.read_bytes()
    assert progress[-1].done == progress[-1].total == tiny.stat().st_size
