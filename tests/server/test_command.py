"""`tuffy serve` as a process."""

import json
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from tests.support.serving import local, said, serve_process
from tests.test_docs import page
from tuffy_tui.cli.main import main
from tuffy_tui.core.paths import Paths

STORY = [said("Be brief. " * 30, "system"), said("Tell a story.")]


def ask(process, messages):
    body = {"messages": messages, "max_tokens": 10, "temperature": 0}
    return httpx.post(f"{process.url}/chat/completions", json=body, trust_env=False, timeout=60).json()


def test_the_cache_outlasts_a_kill_and_ctrl_c_ends_a_reply_cleanly(tiny, configure):
    configure(local("tiny", tiny, 16384))
    with serve_process() as first:
        assert ("Models: tiny\n" in first.greeting, first.url.startswith("http://127.0.0.1:")) == (True, True)
        cold = ask(first, STORY)
        ask(first, [said("Another chat.")])
        first.kill()
    with serve_process() as second:
        warm = ask(second, STORY)
        assert warm["usage"]["prompt_tokens_details"]["cached_tokens"] == cold["usage"]["prompt_tokens"] - 1
        assert warm["choices"] == cold["choices"]
        body = {"messages": STORY, "stream": True, "temperature": 1}
        with httpx.stream("POST", f"{second.url}/chat/completions", json=body, trust_env=False) as response:
            lines = response.iter_lines()
            next(lines)
            second.send_signal(signal.SIGINT)
            last = json.loads([line for line in lines if line][-1].removeprefix("data: "))
        assert (last["error"]["code"], second.wait(20)) == ("server_stopping", 0)
        assert not re.search("Traceback|ERROR", second.stderr.read())


@pytest.mark.parametrize(("flags", "most_bytes"), [(["--incognito"], 0), ([], 3_000_000)])
def test_the_cache_on_disk_keeps_to_its_limit(tiny, configure, flags, most_bytes):
    configure(local("tiny", tiny), "[speed]\nsnapshot_gb = 0.003")
    with serve_process(*flags) as process:
        for letter in "cdefg":
            ask(process, [said(letter * 300)])  # About 1 MB.
    size = sum(file.stat().st_size for file in Paths.for_user().cache.glob("**/snapshots/*/*"))
    assert (most_bytes / 2 <= size <= most_bytes, process.returncode) == (True, 0)


def test_what_keeps_it_from_starting_is_explained(capsys, monkeypatch, configure):
    monkeypatch.delenv("TUFFY_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for flags, words in (
            (["--port", port], f"Port {port} is in use"),
            (["--port", "70000"], "no port 70000"),
            (["--port", port, "--host", "0.0.0.0"], "Set TUFFY_API_KEY"),
        ):
            assert (main(["serve", *flags]), words in capsys.readouterr().err) == (2, True)
    configure("temperature = = 1")
    assert (main(["serve", "--port", "0"]), "config.toml" in capsys.readouterr().err) == (2, True)


@pytest.mark.slow
def test_the_manuals_examples_work_with_the_sdk_and_llm(small_model, configure, tmp_path, monkeypatch):
    configure(local("small", small_model), "[sampling]\ntemperature = 0\nmax_tokens = 60")
    (folder := tmp_path / "llm").mkdir()
    monkeypatch.setenv("LLM_USER_PATH", str(folder))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def run(*arguments):
        done = subprocess.run([sys.executable, *arguments], input="", capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with serve_process() as process:

        def example(language, start):
            (text,) = re.findall(rf"```{language}\n({start}.*?)```", page("serve"), re.DOTALL)
            assert text.count("http://127.0.0.1:8833/v1") == 1
            return text.replace("http://127.0.0.1:8833/v1", process.url).replace("SmolLM3-3B-Q4_0", "small")

        assert "Paris" in run("-c", example("python", "from"))
        (folder / "extra-openai-models.yaml").write_text(example("yaml", "- model_id"))
        llm = "-m", "llm", "prompt", "-m", "tuffy"
        assert "Paris" in run(*llm, "-s", "Be brief.", "What is the capital of France?")
        assert "Rome" in run(*llm, "--continue", "--no-stream", "And of Italy?")
        assert list(json.loads(run(*llm, "--schema", "city, is_big bool", "Name a city."))) == ["city", "is_big"]
