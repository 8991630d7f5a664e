import json
from pathlib import Path

from tests.support.disk import WITH_TOOLS, header_file, in_lm_studio, projector_file
from tests.support.terminal import tuffy
from tuffy_tui.core.paths import Paths


def test_the_list_tells_what_each_model_is_and_whether_it_fits():
    file = header_file(in_lm_studio("Eye-Q8_0"), template=WITH_TOOLS, size=10**8)
    projector_file(file.with_name("mmproj-F16.gguf"))
    header_file(in_lm_studio("Vast"), size=10**12)
    rows = [" ".join(line.split()) for line in tuffy("models", "list")[1].splitlines()]
    assert rows[1:3] == [
        "lmstudio/Eye-Q8_0 100 MB Q8_0 32k tools, vision fits 16k LM Studio",
        "lmstudio/Vast 1000.0 GB Q4_K_M 32k too big LM Studio",
    ]
    eye, _ = json.loads(tuffy("models", "list", "--json")[1])
    assert " ".join(eye) == (
        "id name provider model size found_in architecture quantisation context tools vision projector fit "
        "fit_context memory gpu_memory problem"
    )
    assert (eye["model"], eye["fit"], eye["fit_context"], eye["tools"]) == (str(file), "fits", 16_384, True)


def test_a_repositorys_model_is_pulled_and_removed(hub, tiny):
    hub.repos["some/Tiny-GGUF"] = {"Tiny-Q8_0.gguf": tiny.read_bytes(), "Tiny-Q4_K_M.gguf": b""}
    status, out, err = tuffy("models", "pull", "some/Tiny-GGUF:Q8_0")
    assert (status, "tuffy --model Tiny-Q8_0" in err, Path(out.strip()).exists()) == (0, True, True)
    status, _, err = tuffy("models", "remove", "Tiny-Q8_0")
    assert (status, err, Path(out.strip()).exists()) == (0, "Removed Tiny-Q8_0, and freed 4 MB.\n", False)


def test_the_doctor_names_keys_without_showing_them_and_makes_no_store(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-not-to-be-shown")
    header_file(in_lm_studio("One"))
    status, out, _ = tuffy("doctor")
    assert (status, "sk-not" in out, Paths.for_user().store.exists()) == (0, False, False)
    for words in (": it starts", "ANTHROPIC_API_KEY (environment)", "1 in ~/.lmstudio/models", "No problems found"):
        assert words in out


def test_the_doctor_lists_each_problem_and_fails(configure):
    configure('model_folders = ["nowhere"]', "[models.lost]", 'model = "gone.gguf"')
    Paths.for_user().data.mkdir()
    Paths.for_user().store.write_bytes(b"Not a database" * 100)
    status, out, _ = tuffy("doctor", "--json")
    report = json.loads(out)
    assert (status, " ".join(report)) == (1, "tuffy engine memory paths models keys terminal voice store problems")
    store, folder, preset = report["problems"]
    assert ("sessions.db" in store, "nowhere" in folder, preset) == (True, True, "The file of lost is missing.")
