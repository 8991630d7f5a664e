import pytest

from tests.models.test_fit import DENSE, GB
from tests.support.disk import header_file, in_lm_studio, library, projector_file, put_in_ollama
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core import extras
from tuffy_tui.core.paths import Paths
from tuffy_tui.models.fit import Footprint, fit_of
from tuffy_tui.models.header import read_header
from tuffy_tui.models.machine import Machine
from tuffy_tui.providers import local_loading


def loading(name):
    preset = library().resolve(str(name))[1]
    return local_loading.plan_loading(
        read_header(Paths.for_user().models / preset.model), preset, SpeedSettings(), Paths.for_user(), 0, Footprint()
    )


def test_a_projector_is_found_beside_a_file_a_link_and_in_ollama(tmp_path):
    model, eye = header_file(in_lm_studio("Eye-Q8_0")), projector_file(in_lm_studio("Eye").with_name("mmproj-F16.gguf"))
    Paths.for_user().models.mkdir(parents=True)
    (Paths.for_user().models / "Linked.gguf").symlink_to(model)
    put_in_ollama("seer:1b", model=header_file(tmp_path / "other", context_length=4096), projector=eye)
    assert [loading(name).options.projector for name in (model, "lmstudio/Eye-Q8_0", "Linked")] == [str(eye)] * 3
    assert "sha256-" in loading("ollama/seer:1b").options.projector


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('projector = "own.gguf"', ""),
        ("", "has no projector"),
        ('projector = "gone.gguf"', "gone.gguf does not exist"),
        ('projector = "~nobody-at-all/x.gguf"', "does not exist"),
        ('projector = "wide.gguf"', "of another model"),
        ('projector = "Eye.gguf"', "is no vision projector"),
        ('projector = "own.gguf"\nvision = false', "has vision = false"),
    ],
)
def test_a_preset_names_its_projector_and_loads_without_a_wrong_one(configure, tmp_path, line, words):
    model = header_file(tmp_path / "m" / "Eye.gguf")
    projector_file(model.with_name("own.gguf"))
    projector_file(model.with_name("wide.gguf"), 4096)
    configure(f'[models.eye]\nmodel = "{model}"\n{line}')
    plan = loading("eye")
    assert words in plan.why_no_images
    assert (plan.options.projector, bool(plan.why_no_images)) == (
        (None, True) if words else (str(model.with_name("own.gguf")), False)
    )


def test_too_little_memory_or_a_missing_extra_costs_only_vision(tmp_path, monkeypatch):
    model = header_file(tmp_path / "m" / "Eye.gguf")
    header_file(model.with_name("mmproj.gguf"), "clip", None, size=10**12)
    plan = loading(model)
    assert (plan.options.window, plan.options.projector) == (16_384, None)
    assert "not enough memory for Eye to see" in plan.why_no_images
    monkeypatch.setattr(extras, "has_modules", lambda *_: False)
    assert "needs Tuffy's vision extra. Add it with:" in loading(model).why_no_images


def test_a_projector_takes_some_context_but_no_layer_from_the_gpu():
    def fit(ram, vram=0, size=GB, **preset):
        ram, vram = int(ram * GB), int(vram * GB)
        return fit_of(DENSE, Preset("m", "m", **preset), Machine(ram, ram, 6), Footprint(ram, vram), size)

    assert fit(32).plan.footprint.ram - fit(32, size=0).plan.footprint.ram == pytest.approx(1.43 * GB, rel=0.01)
    assert [(each.plan.window, each.plan.projector) for each in (fit(7.5, size=0), fit(7.5, size=2 * GB))] == [
        (16_384, None),
        (8192, "cpu"),
    ]
    assert fit(7.5, size=2 * GB, context=16_384).projector_shortfall > 0
    for vram, place in ((3, "cpu"), (24, "gpu")):
        assert (fit(32, vram).plan.projector, fit(32, vram).plan.gpu_layers) == (
            place,
            fit(32, vram, 0).plan.gpu_layers,
        )
